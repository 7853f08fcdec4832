// SPDX-License-Identifier: GPL-2.0

//! Refusals reach the caller as errors, and cannot pass for success.

use maple_rs::host::{Epoch, Heap, Pinned};
use maple_rs::tree::{Entry, Error, Private, Refused, Tree};

#[test]
fn a_refusal_is_an_error_that_still_holds_its_value() {
    fn twice() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let mut tree = Tree::<Box<u8>, Heap>::new();
        tree.write().insert(0..4, Box::new(1), ())?;
        tree.write().insert(3..5, Box::new(2), ())?;
        Ok(())
    }
    let error = twice().unwrap_err();
    assert_eq!(error.to_string(), "the range is occupied");
    assert_eq!(*error.downcast::<Refused<Box<u8>>>().unwrap().value, 2);
}

#[test]
fn a_pin_needs_no_fan_out_and_takes_any() {
    fn generic<const FANOUT: usize>() -> Pinned {
        Epoch::<FANOUT>::pin()
    }
    let tree = Tree::<u64, Epoch<4>>::with_readers();
    for pin in [
        Epoch::pin(),
        <Epoch>::pin(),
        Epoch::<4>::pin(),
        generic::<7>(),
    ] {
        assert!(tree.try_read(&pin).is_ok());
    }
}

#[test]
fn a_private_tree_refuses_readers_rather_than_look_empty() {
    let mut tree = Tree::<u64, Epoch>::with_readers();
    tree.write().insert(5..6, 1, ()).unwrap();
    let copy = tree.write().duplicate(()).unwrap();
    assert_eq!(copy.try_read(&Epoch::pin()).err(), Some(Private));
    assert!(tree.try_read(&Epoch::pin()).unwrap().load(5).is_some());
    tree.make_private();
    assert_eq!(tree.try_read(&Epoch::pin()).err(), Some(Private));
}

#[test]
fn an_update_reaches_the_tree() {
    let mut tree = Tree::<u64, Heap>::new();
    let mut writer = tree.write();
    writer.insert(0..=0, 1, ()).unwrap();
    assert_eq!(writer.update(0, |n| n + 41), Ok(Entry::new(0, 0, 1)));
    assert_eq!(writer.view().load(0), Some(Entry::new(0, 0, 42)));
    assert_eq!(writer.update(1, |_| unreachable!()), Err(Error::Vacant));
}

#[test]
#[allow(deprecated, reason = "they must keep working")]
fn the_deprecated_calls_work_as_they_did() {
    let mut tree = Tree::<u64, Epoch>::new();
    tree.write().insert(5..6, 1, ()).unwrap();
    assert_eq!(tree.write().get_mut(5), Some(Entry::new(5, 5, 1)));
    assert!(tree.read(&Epoch::pin()).is_none());
    tree.write().allow_readers();
    assert!(tree.read(&Epoch::pin()).is_some());
}
