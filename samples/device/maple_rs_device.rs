// SPDX-License-Identifier: GPL-2.0

//! `/dev/maple_rs`: each open file has a tree, takes trace lines, and gives their answers.
//!
//! See `docs/traces.md`. A misc device that asks for no mode gets 0600.

mod console;
mod headroom;

use console::Answers;
use kernel::{
    alloc::Flags,
    fs::{File, Kiocb},
    iov::{IovIterDest, IovIterSource},
    miscdevice::{MiscDevice, MiscDeviceOptions, MiscDeviceRegistration},
    new_condvar, new_mutex,
    prelude::*,
    seq_file::SeqFile,
    seq_print,
    sync::{CondVar, Mutex},
};
use maple_rs::{
    linux::{bindings, Kernel},
    trace::{Replay, Stop, MAX_LINE},
    tree::Tree,
};

module! {
    type: DeviceModule,
    name: "maple_rs_device",
    description: "Replays traces on a maple_rs tree",
    license: "GPL",
}

#[pin_data]
struct DeviceModule {
    #[pin]
    _device: MiscDeviceRegistration<OpenFile>,
}

impl kernel::InPlaceModule for DeviceModule {
    fn init(_: &'static ThisModule) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            _device <- MiscDeviceRegistration::register(MiscDeviceOptions { name: c"maple_rs" }),
        })
    }
}

/// Charged to the caller's cgroup, and failing quietly where the OOM killer would be next.
fn flags() -> Flags {
    let may_fail = Kernel::flags(bindings::__GFP_RETRY_MAYFAIL);
    GFP_KERNEL_ACCOUNT | __GFP_NOWARN | may_fail
}

fn errno(stop: Stop) -> Error {
    match stop {
        Stop::Unreadable => EINVAL,
        Stop::LongLine => E2BIG,
        Stop::TooManyEntries => ENOSPC,
        Stop::Backlog(_) => ENOBUFS,
        Stop::NoMemory => ENOMEM,
        Stop::Interrupted => ERESTARTSYS,
    }
}

struct Session {
    replay: Replay<Kernel, KVVec<u8>>,
    answers: Answers,
    /// Input on its way from the user to the replay.
    chunk: [u8; 512],
}

impl Session {
    fn write(&mut self, source: &mut IovIterSource<'_>) -> Result<usize> {
        let mut written = 0;
        while !source.is_empty() {
            let len = source.copy_from_iter(&mut self.chunk);
            if len == 0 {
                return if written > 0 {
                    Ok(written)
                } else {
                    Err(EFAULT)
                };
            }
            let mut rest = &self.chunk[..len];
            // Comments run no command, and so would never pause by themselves.
            let result =
                console::pause().and_then(|()| self.replay.feed(&mut rest, &mut self.answers));
            written += len - rest.len();
            self.answers.settle();
            match result {
                Ok(()) => {}
                Err(Stop::Interrupted) if written > 0 => break,
                Err(stop) => return Err(errno(stop)),
            }
        }
        Ok(written)
    }

    fn read(&mut self, destination: &mut IovIterDest<'_>) -> Result<usize> {
        // Whoever has read everything and asks for more has no newline left to send.
        if self.answers.unread().is_empty() && !destination.is_empty() {
            let result = self.replay.finish(&mut self.answers);
            self.answers.settle();
            result.map_err(errno)?;
        }
        let wanted = destination.len().min(self.answers.unread().len());
        match destination.copy_to_iter(self.answers.unread()) {
            0 if wanted > 0 => Err(EFAULT),
            copied => {
                self.answers.consume(copied);
                Ok(copied)
            }
        }
    }
}

#[pin_data]
struct OpenFile {
    /// Empty while a task has borrowed it.
    #[pin]
    session: Mutex<Option<KBox<Session>>>,
    #[pin]
    returned: CondVar,
}

impl OpenFile {
    /// A write can take minutes, and a signal cannot end the wait for a `Mutex`. So the session is
    /// taken out, and other users of the file wait for its return.
    fn with_session<R>(&self, work: impl FnOnce(&mut Session) -> Result<R>) -> Result<R> {
        let mut slot = self.session.lock();
        let mut session = loop {
            match slot.take() {
                Some(session) => break session,
                None if self.returned.wait_interruptible(&mut slot) => return Err(ERESTARTSYS),
                None => {}
            }
        };
        drop(slot);
        let result = work(&mut session);
        *self.session.lock() = Some(session);
        self.returned.notify_all();
        result
    }
}

#[vtable]
impl MiscDevice for OpenFile {
    type Ptr = Pin<KBox<Self>>;

    fn open(_: &File, _: &MiscDeviceRegistration<Self>) -> Result<Self::Ptr> {
        headroom::check().map_err(errno)?;
        let line = KVVec::from_elem(0, MAX_LINE, flags())?;
        let session = KBox::init(
            try_init!(Session {
                replay: Replay::new(Tree::with_readers().merging_with(flags()), flags(), line),
                answers: Answers::new()?,
                chunk <- pin_init::init_zeroed(),
            }),
            flags(),
        )?;
        KBox::pin_init(
            pin_init!(Self { session <- new_mutex!(Some(session)), returned <- new_condvar!() }),
            flags(),
        )
    }

    fn write_iter(kiocb: Kiocb<'_, Self::Ptr>, source: &mut IovIterSource<'_>) -> Result<usize> {
        kiocb.file().with_session(|session| session.write(source))
    }

    fn read_iter(kiocb: Kiocb<'_, Self::Ptr>, destination: &mut IovIterDest<'_>) -> Result<usize> {
        kiocb
            .file()
            .with_session(|session| session.read(destination))
    }

    fn show_fdinfo(file: Pin<&Self>, out: &SeqFile, _: &File) {
        let slot = file.session.lock();
        let Some(session) = &*slot else {
            return seq_print!(out, "status:\tbusy\n");
        };
        seq_print!(out, "status:\t{}\n", session.replay.status() as u8);
        for message in session.answers.messages() {
            seq_print!(out, "message:\t{}\n", message);
        }
    }
}
