//! Bindings: their text, their signatures, and which one is in force.

use alloy_primitives::Address;
use quorate_rules::necter::{
    Code,
    binding::{
        Binding,
        BindingAction::{Bind, Unbind},
        Scope, Statement, in_force,
    },
};

use crate::world::{SCOPE, binding, node, statement, wallet};

fn unbinding(owner_id: u8, issued_at: u64, by_node: bool, by_owner: bool) -> Binding {
    statement(Unbind, 1, owner_id, issued_at)
        .sign(by_node.then(|| node(1)).as_ref(), by_owner.then(|| wallet(owner_id)).as_ref())
}

/// The owner that node 1 is bound to, which must not depend on the order of arrival.
fn owner_after(history: &[Binding]) -> Option<Address> {
    let mut verified: Vec<_> = history.iter().map(|binding| binding.verify(SCOPE, None).unwrap()).collect();
    let [forwards, backwards] = [(); 2].map(|()| {
        verified.reverse();
        in_force(&verified).get(&node(1).public_key()).map(|bound| bound.owner)
    });
    assert_eq!(forwards, backwards);
    forwards
}

#[test]
fn a_message_has_one_spelling() {
    let statement = statement(Bind, 1, 1, 1000);
    let text = statement.to_string();
    assert_eq!(text.parse(), Ok(statement));
    for (from, to) in [
        ("bind mining", "binding mining"),
        ("test-net", "Test-net"),
        ("31337", "031337"),
        ("31337", "0"),
        ("at: 1000", "at: +1000"),
        ("at: 1000", "at: 10000000000000000"),
        ("0x7e5f", "0x7E5F"),
        ("ndsr-", "ndsr-0"),
        ("Nonce: ", "Nonce: 0x"),
        ("\n", "\r\n"),
        (&text, &format!("{text}\n")),
    ] {
        assert_eq!(text.replace(from, to).parse::<Statement>().unwrap_err().code, Code::InvalidBinding, "{to}");
    }
}

#[test]
fn single_and_bulk_checks_refuse_the_same_records() {
    let (good, bind) = (binding(1, 1, 1000), statement(Bind, 1, 1, 1000));
    let cases = [
        (good.clone(), true),
        (unbinding(1, 1000, true, false), true),
        (unbinding(1, 1000, false, true), true),
        (unbinding(1, 1000, false, false), false),
        (statement(Unbind, 1, 1, 1000).sign(Some(&node(1)), Some(&wallet(2))), false),
        (bind.sign(Some(&node(1)), None), false),
        (bind.sign(None, Some(&wallet(1))), false),
        (bind.sign(Some(&node(2)), Some(&wallet(1))), false),
        (bind.sign(Some(&node(1)), Some(&wallet(2))), false),
        (Binding { issued_at: 1001, ..good.clone() }, false),
        (Binding { node_id: "ndsr-0".into(), ..good.clone() }, false),
    ];
    // Enough to fill several batches.
    let (records, valid): (Vec<_>, Vec<_>) = cases.into_iter().cycle().take(300).unzip();
    let singly: Vec<_> = records.iter().map(|record| record.verify(SCOPE, None)).collect();
    assert_eq!(singly.iter().map(Result::is_ok).collect::<Vec<_>>(), valid);
    assert_eq!(Binding::verify_all(&records, SCOPE), singly);
}

#[test]
fn staleness_is_checked_last_and_only_on_submission() {
    let refusal = |scope, now| binding(1, 1, 1000).verify(scope, now).err().map(|invalid| invalid.code);
    let stale = Some(Code::StaleBinding);
    assert_eq!([399, 400, 1600, 1601].map(|now| refusal(SCOPE, Some(now))), [stale, None, None, stale]);
    for elsewhere in [Scope { chain_id: 1, ..SCOPE }, Scope { network: "other", ..SCOPE }] {
        assert_eq!(refusal(elsewhere, Some(0)), Some(Code::InvalidBinding));
    }
}

#[test]
fn the_latest_binding_is_in_force_and_the_hash_breaks_a_tie() {
    assert_eq!(owner_after(&[binding(1, 1, 10), binding(1, 2, 11), binding(2, 3, 12)]), Some(wallet(2).address()));
    let tied = [binding(1, 1, 10), binding(1, 2, 10)];
    assert_eq!(owner_after(&tied), tied.iter().max_by_key(|binding| binding.binding_hash).map(|binding| binding.owner));
}

#[test]
fn only_a_later_unbinding_by_the_node_or_its_owner_ends_a_binding() {
    let (bound, owner) = (binding(1, 1, 10), Some(wallet(1).address()));
    let after = |unbinding| owner_after(&[binding(1, 3, 5), bound.clone(), unbinding]);
    assert_eq!(after(unbinding(1, 11, false, true)), None);
    assert_eq!(after(unbinding(1, 11, true, false)), None);
    assert_eq!(after(unbinding(1, 9, true, true)), owner);
    assert_eq!(after(unbinding(2, 11, false, true)), owner, "a stranger's");
    assert_eq!(after(unbinding(3, 11, false, true)), owner, "a former owner's");
}
