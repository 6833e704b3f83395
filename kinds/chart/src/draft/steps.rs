//! The order in which a draft is made.

use super::{
    binding,
    chart::Chart,
    document::Document,
    endpoint::Endpoint,
    fit, login, operators,
    probe::{Probe, Render, merged},
    roles, secrets, start, storage,
};

pub(super) fn draft(chart: &Chart, render: Render) -> Result<Document, String> {
    let (mut probe, mut document) = (Probe::new(render), Document::default());
    start::start(&mut probe, chart)?;
    fit::fit(&mut probe, &chart.keys, &mut document);

    let protocol = Endpoint::find(&probe.now).map(|endpoint| endpoint.protocol);
    let is_store = protocol.is_some_and(|protocol| protocol.is_store);
    // A chart with a server of its own uses the resource itself.
    let operator = operators::known(&probe.now).filter(|_| protocol.is_none_or(|it| !is_store && it.scheme.is_empty()));
    let candidates = roles::candidates(chart, is_store || operator.is_some());
    let login = match (operator, protocol) {
        (Some(operator), _) => {
            operator.offer_names(&mut probe, &candidates, &mut document);
            None
        }
        (None, Some(protocol)) => login::find(&mut probe, &chart.keys, &candidates, protocol, &mut document),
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
    document.values = merged(probe.settings.values());
    Ok(document)
}
