//! The list of instances, and one instance with its bindings.

use askama::Template;
use axum::http::StatusCode;
use broker_core::{Listed, Paging, Refusal};

use super::{
    bindings::Binding,
    guard::Visit,
    page::{Frame, Link, Reply, Section, render, see},
    paths::{self, Address},
    present::{Instance, Step, pairs, web_link},
};

const PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "instances.html")]
struct ListPage<'a> {
    frame: Frame,
    namespace: &'a str,
    instances: Vec<Instance>,
    first: Option<String>,
    next: Option<String>,
    follows_deletion: bool,
}

#[derive(Template)]
#[template(path = "instance.html")]
struct InstancePage {
    frame: Frame,
    instance: Instance,
    dashboard: Option<String>,
    parameters: Vec<(String, String)>,
    history: Vec<Step>,
    bindings: Vec<Binding>,
    first: Option<String>,
    next: Option<String>,
}

fn paging(address: &Address) -> Paging<'_> {
    Paging { after: address.option("after"), limit: PER_PAGE }
}

pub(super) async fn list(visit: Visit, address: Address) -> Reply {
    let Listed { items, next } =
        visit.broker.instances(&visit.caller, address.option("namespace"), paging(&address)).await?;
    let instances: Vec<_> = items.into_iter().map(|view| Instance::new(&visit, view)).collect();
    let is_live = instances.iter().any(|instance| instance.badge.is_busy());
    let namespace = address.option("namespace").unwrap_or_default();
    let url = |after: &str| paths::with(paths::INSTANCES, &[("namespace", namespace), ("after", after)]);
    let page = ListPage {
        frame: Frame::new(&visit.caller, Section::Instances, "Instances").live_if(is_live),
        namespace,
        instances,
        first: address.option("after").map(|_| url("")),
        next: next.as_deref().map(url),
        follows_deletion: address.option("deleted").is_some(),
    };
    render(StatusCode::OK, &page)
}

pub(super) async fn show(visit: Visit, address: Address) -> Reply {
    let id = address.id("instance");
    let both = tokio::try_join!(Instance::load(&visit, id), visit.broker.bindings(&visit.caller, id, paging(&address)));
    let (instance, Listed { items, next }) = match both {
        Err(Refusal::NotFound(_)) if address.option("deleting").is_some() => {
            return see(&paths::with(paths::INSTANCES, &[("deleted", "true")]));
        }
        both => both?,
    };
    let bindings: Vec<_> = items.into_iter().map(|view| Binding::new(id, view)).collect();
    let is_live = instance.badge.is_busy() || bindings.iter().any(|binding| binding.badge.is_busy());
    let frame = Frame::new(&visit.caller, Section::Instances, &instance.title);
    let page = InstancePage {
        frame: frame.under([Link::new("Instances", paths::INSTANCES)]).live_if(is_live),
        dashboard: instance.view.dashboard_url.as_deref().and_then(web_link),
        parameters: pairs(&instance.view.parameters),
        history: instance.view.history.iter().map(Step::new).collect(),
        bindings,
        first: address.option("after").map(|_| instance.url.clone()),
        next: next.map(|after| paths::with(&instance.url, &[("after", &after)])),
        instance,
    };
    render(StatusCode::OK, &page)
}
