// SPDX-License-Identifier: GPL-2.0

//! `make bench-trace`: times a user's trace on this tree and on C's.

use crate::grid::{figure, Grid};
use crate::results::Results;
use crate::tables::{usual, KVM};
use anyhow::{anyhow, bail, ensure, Context, Result};
use maple_rs::trace::parse;
use maple_runner::{kvm_works, settings, Arch, Flavor, Guest, Machine, Target};
use std::{env, fs, num::NonZeroU32, time::Duration};

/// Returns the trace as the module reads it, with the same line numbers, and counts its commands.
fn normalise(bytes: &[u8]) -> Result<(String, usize)> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut commands = 0;
    for (number, line) in (1..).zip(text.lines()) {
        let line = parse(line.as_bytes()).map_err(|cause| anyhow!("line {number}: {cause}"))?;
        commands += usize::from(line.is_some());
    }
    ensure!(commands > 0, "it has no command");
    Ok((text, commands))
}

pub fn bench() -> Result<()> {
    let path = settings::get("TRACE").context("say which trace: make bench-trace TRACE=file")?;
    let bytes = fs::read(if path == "-" { "/dev/stdin" } else { &path });
    let trace = bytes
        .map_err(Into::into)
        .and_then(|bytes| normalise(&bytes));
    let (text, commands) = trace.context(path.clone())?;
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("trace");
    fs::write(&copy, text)?;
    let rounds = settings::parse("ROUNDS")?.map_or(7, NonZeroU32::get);

    maple_runner::init()?;
    // User-Mode Linux runs at native speed everywhere, and is the quickest kernel to build.
    let arch = settings::parse("ARCH")?.unwrap_or(Arch::Um);
    env::set_var("BENCH_SUITES", "trace");
    let machine = Machine::build(Target::new(arch, Flavor::Stock), &["bench"])?;
    let meter = match kvm_works(&machine)? {
        true => KVM,
        false => usual(arch),
    };
    let guest = Guest {
        name: format!("bench-trace-{}", meter.name),
        accel: meter.accel,
        cpus: 1,
        memory: settings::parse("MEMORY")?.unwrap_or(2048),
        files: vec![copy],
        timeout: Duration::from_secs(settings::parse("TIMEOUT")?.unwrap_or(900)),
        ..Guest::default()
    };
    let operations = if meter.counts() { 2000 } else { 50_000 };
    let script =
        format!("modprobe bench_trace trace=$PWD/trace rounds={rounds} operations={operations}");
    let log = guest.run(&machine, &script)?.check()?.log;

    let results = Results::from_output(meter, &log)?;
    let of = |name| {
        let row = results.0.iter().find(|row| row.0.implementation == name);
        row.map(|row| row.1).context("the guest measured nothing")
    };
    let (ours, theirs) = (of("rust")?, of("c-maple")?);
    let heading = format!("{} for a line, with RCU readers allowed", meter.unit());
    let mut grid = Grid::new(&[&heading], ["maple_rs", "C maple tree", "gain"]);
    let gain = theirs.over(ours).map_or("-".into(), figure);
    grid.push([
        format!("{path}, {commands} commands"),
        figure(ours),
        figure(theirs),
        gain,
    ]);
    print!("{}", grid.text());
    if let Some(line) = log
        .lines()
        .find_map(|line| line.split_once("the answers differ from "))
    {
        bail!(
            "from {} on, the two trees do not give the same answers",
            line.1.trim()
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::normalise;

    #[test]
    fn lines_keep_their_numbers_however_they_end() {
        assert_eq!(
            normalise(b"# a\r\ncount\rdup").unwrap(),
            ("# a\ncount\ndup".into(), 2)
        );
        let error = normalise(b"\xff\xfe\n\0x\0").unwrap_err();
        assert_eq!(error.to_string(), "line 2: unknown command `x`");
        assert!(normalise(b"# nothing\n").is_err());
    }
}
