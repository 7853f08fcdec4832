// SPDX-License-Identifier: GPL-2.0

import java.io.RandomAccessFile;
import java.nio.channels.FileChannel.MapMode;
import java.util.ArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Each thread writes its number through a mapping, reads it from the file, and truncates that. */
class Mappings {
    static final int THREADS = 64, SIZE = 1 << 20;

    static int roundTrip(int number) throws Exception {
        try (var file = new RandomAccessFile("/var/tmp/mapped-" + number, "rw")) {
            file.getChannel().map(MapMode.READ_WRITE, 0, SIZE).putInt(SIZE / 2, number);
            file.seek(SIZE / 2);
            int found = file.readInt();
            file.setLength(0);
            return found;
        }
    }

    public static void main(String[] arguments) throws Exception {
        var answers = new ArrayList<Future<Integer>>();
        try (var pool = Executors.newFixedThreadPool(THREADS)) {
            for (int number = 0; number < THREADS; number++) {
                int own = number;
                answers.add(pool.submit(() -> roundTrip(own)));
            }
        }
        int sum = 0;
        for (var answer : answers)
            sum += answer.get();
        System.out.println(THREADS + " threads read back " + sum);
    }
}
