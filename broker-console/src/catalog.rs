//! The catalog, searched and paged.

use askama::Template;
use axum::http::StatusCode;

use super::{
    guard::Visit,
    page::{Frame, Reply, Section, render},
    paths::{self, Address, HOME},
    present::{Card, counted},
};

const PER_PAGE: usize = 24;

#[derive(Template)]
#[template(path = "catalog.html")]
struct CatalogPage<'a> {
    frame: Frame,
    query: &'a str,
    found: String,
    cards: Vec<Card>,
    number: usize,
    pages: usize,
    previous: Option<String>,
    next: Option<String>,
}

pub(super) async fn show(Visit { broker, caller }: Visit, address: Address) -> Reply {
    let query = address.option("q").unwrap_or_default();
    let number = address.option("page").and_then(|number| number.parse().ok()).unwrap_or(1_usize).max(1);
    let matches = broker.search(&caller, query, (number - 1).saturating_mul(PER_PAGE), PER_PAGE)?;
    let pages = matches.total.div_ceil(PER_PAGE);
    let url = |number: usize| paths::with(HOME, &[("q", query), ("page", &number.to_string())]);
    let page = CatalogPage {
        frame: Frame::new(&caller, Section::Catalog, "Catalog"),
        query,
        found: counted(matches.total, "service"),
        cards: matches.services.iter().map(|service| Card::new(service)).collect(),
        number,
        pages,
        previous: (number > 1).then(|| url((number - 1).min(pages))),
        next: (number < pages).then(|| url(number + 1)),
    };
    render(StatusCode::OK, &page)
}
