//! The order in which a draft is made.

use super::{
    binding,
    chart::Chart,
    document::Document,
    endpoint::Endpoint,
    fit, login, operators,
    probe::{Probe, Render, Setting},
    roles::{self, Candidate, Owner, Role},
    secrets, storage,
};

pub(super) fn draft(chart: &Chart, render: Render) -> Result<Document, String> {
    let (mut probe, mut document) = (Probe::new(render), Document::default());
    start(&mut probe, &roles::candidates(chart, true))?;
    fit::fit(&mut probe, &chart.keys);

    let protocol = Endpoint::find(&probe.now).map(|endpoint| endpoint.protocol);
    let is_store = protocol.is_some_and(|protocol| protocol.is_store);
    let operator = operators::known(&probe.now).filter(|_| !is_store);
    let candidates = roles::candidates(chart, is_store || operator.is_some());
    let login = match (operator, protocol) {
        (Some(operator), _) => {
            operator.offer_names(&mut probe, &candidates, &mut document);
            None
        }
        (None, Some(protocol)) => login::find(&mut probe, &candidates, protocol, &mut document),
        (None, None) => None,
    };
    storage::offer(&mut probe, &chart.keys, &chart.dependencies, &mut document);
    secrets::generate(&mut probe, &candidates);

    // All that follows is read from the values as they are written.
    let last = probe.render(&[]).map_err(|cause| format!("the drafted values do not render; {cause}"))?;
    let random = last.differences(&probe.now);
    match operator {
        Some(operator) => operator.bind(&last, &mut document),
        None => binding::bind(&last, login.as_ref(), &random, &mut document)?,
    }
    operators::watch(&last, &mut document);
    secrets::report(&random, &mut document);
    storage::report(&last, &mut document);
    fit::report(&last, &mut document);
    document.values = probe.settings.into_values().collect();
    Ok(document)
}

/// Finds values with which the chart renders at all: none, those that its refusals name, or whole logins.
fn start(probe: &mut Probe, candidates: &[Candidate]) -> Result<(), String> {
    let setting = |it: &Candidate| match it.role {
        Role::Password | Role::Token => Setting::generated(it.key),
        _ => Setting::fixed(it.key, login::DEFAULT_NAME),
    };
    let mut left: Vec<_> =
        candidates.iter().filter(|it| it.role != Role::Switch && format_json::is_blank(&it.key.default)).collect();
    let (mut given, mut telling) = (Vec::new(), None);
    loop {
        let refusal = match probe.render(&given) {
            Ok(rendering) => {
                probe.keep(&given, rendering);
                return Ok(());
            }
            Err(refusal) => refusal,
        };
        // A schema's refusal has slashes.
        let said = refusal.replace('/', ".");
        let is_named = |it: &Candidate| said.contains(&it.key.dotted());
        let is_password = |it: &Candidate| it.role == Role::Password && it.owner <= Owner::Admin;
        let is_name = |it: &Candidate| it.role != Role::Token && it.owner <= Owner::Admin;
        let choices: [&dyn Fn(&Candidate) -> bool; 3] = [&is_named, &is_password, &is_name];
        if !left.iter().any(|it| is_named(it)) {
            telling.get_or_insert(refusal.clone());
        }
        let Some(choice) = choices.into_iter().find(|choice| left.iter().any(|it| choice(it))) else {
            let refusal = telling.unwrap_or(refusal);
            return Err(format!("no draft: the chart does not render with its defaults and passwords; {refusal}"));
        };
        given.extend(left.extract_if(.., |it| choice(it)).map(setting));
    }
}
