// SPDX-License-Identifier: GPL-2.0

//! Programs that compile, until `--cfg misuse` adds a line to each. A comment after `//~` names
//! the error that its line must then cause.

use maple_rs::tree::{Env, Key, RcuArc, Tree, Value, Writer};
use std::{cell::Cell, rc::Rc};

type Shared<E> = Tree<RcuArc<u8, E>, E>;

fn send(_: impl Send) {}

pub fn a_value_past_its_guard<E: Env>(tree: &Shared<E>, guard: E::ReadGuard) -> u8 {
    let value = tree.try_read(&guard).unwrap().load(0).unwrap().value.get();
    #[cfg(misuse)]
    drop(guard); //~ E0505
    *value
}

pub fn a_cursor_past_its_guard<E: Env>(tree: &Tree<u64, E>, guard: E::ReadGuard) {
    let mut cursor = tree.try_read(&guard).unwrap().cursor();
    #[cfg(misuse)]
    drop(guard); //~ E0505
    cursor.next(9);
}

pub fn an_iterator_past_its_tree<E: Env>(tree: Tree<u64, E>, guard: &E::ReadGuard) {
    let mut entries = tree.try_read(guard).unwrap().iter(..);
    #[cfg(misuse)]
    drop(tree); //~ E0505
    entries.next();
}

pub fn a_value_past_the_lock<E: Env>(writer: Writer<'_, Box<u8>, E>) -> u8 {
    let value = writer.view().load(0).unwrap().value;
    #[cfg(misuse)]
    drop(writer); //~ E0505
    *value
}

pub fn a_value_past_its_erasure<E: Env>(writer: &mut Writer<'_, Box<u8>, E>) -> u8 {
    let value = writer.cursor().next(9).unwrap().value;
    #[cfg(misuse)]
    writer.erase(0); //~ E0499
    *value
}

pub fn a_forked_cursor_past_a_write<E: Env>(writer: &mut Writer<'_, u64, E>) {
    let mut fork = writer.cursor().fork();
    #[cfg(misuse)]
    writer.erase(0); //~ E0499
    fork.next(9);
}

pub fn a_write_between_prepare_and_commit<E: Env>(writer: &mut Writer<'_, u64, E>) {
    let prepared = writer.prepare_clear(.., E::NOWAIT).unwrap();
    #[cfg(misuse)]
    writer.erase(0); //~ E0499
    prepared.commit(drop);
}

pub fn a_write_without_the_lock<E: Env>(tree: &Tree<u64, E>) {
    tree.is_empty();
    #[cfg(misuse)]
    tree.write(); //~ E0596
}

pub fn two_writers<E: Env>(tree: &Tree<u64, E>, key: &mut Key) {
    let _writer = tree.write_with(key);
    #[cfg(misuse)]
    tree.write_with(key); //~ E0499
}

pub fn a_second_key(key: Key) {
    #[cfg(misuse)]
    key.clone(); //~ E0599
}

pub fn a_write_through_a_reader<E: Env>(tree: &Shared<E>, guard: &E::ReadGuard) {
    let mut value = tree.try_read(guard).unwrap().load(0).unwrap().value;
    #[cfg(misuse)]
    std::mem::take(&mut *value); //~ E0596
}

pub fn readers_of_boxes_that_are_freed_at_once<E: Env>(writer: &mut Writer<'_, Box<u8>, E>) {
    #[cfg(misuse)]
    writer.allow_readers(); //~ E0277
}

pub fn readers_of_values_that_are_not_sync<E: Env>(tree: &mut Tree<RcuArc<Cell<u8>, E>, E>) {
    #[cfg(misuse)]
    tree.write().allow_readers(); //~ E0277
}

pub fn a_box_on_both_sides_of_a_store<E: Env>(writer: &mut Writer<'_, Box<u8>, E>) {
    #[cfg(misuse)]
    writer.clear(1..2, E::NOWAIT); //~ E0599
}

pub fn sending_what_is_not_send<E: Env>(good: Tree<Box<Cell<u8>>, E>, bad: Tree<Box<Rc<u8>>, E>) {
    send(&good);
    send(good);
    #[cfg(misuse)]
    send(&bad); //~ E0277
    #[cfg(misuse)]
    send(bad); //~ E0277
}

pub fn sending_a_view<E: Env>(writer: Writer<'_, u64, E>) {
    send(writer.view().cursor().pause());
    #[cfg(misuse)]
    send(writer.view()); //~ E0277
}

pub fn a_deferred_drop_of_a_borrow<E: Env>(borrow: &u8) {
    let _ = RcuArc::<_, E>::new(*borrow, E::NOWAIT);
    #[cfg(misuse)]
    let _ = RcuArc::<_, E>::new(borrow, E::NOWAIT); //~ E0521
}

pub fn shorter_lived_values<'a, E: Env>(tree: &'a Tree<Box<&'static u8>, E>, _: &'a u8) {
    #[cfg(misuse)]
    let _: &'a Tree<Box<&'a u8>, E> = tree; //~ lifetime may not live long enough
}

pub fn a_value_from_any_word() {
    #[cfg(misuse)]
    Box::<u8>::from_word(1); //~ E0133
}
