//! What all pages share: the frame, rendering, and the page that explains a refusal.

use askama::Template;
use axum::{
    http::{StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use broker_core::{Caller, Refusal};
use broker_http::ErrorReply;

use super::{assets, words::sentence};

pub(super) type Reply = Result<Response, Problem>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Catalog,
    Instances,
    Sources,
    None,
}

pub(super) struct Link {
    pub(super) text: String,
    pub(super) url: String,
}

impl Link {
    pub(super) fn new(text: impl Into<String>, url: impl Into<String>) -> Self {
        Self { text: text.into(), url: url.into() }
    }
}

/// What surrounds a page's own content.
pub(super) struct Frame {
    pub(super) title: String,
    pub(super) section: Section,
    /// The pages above this one.
    pub(super) trail: Vec<Link>,
    pub(super) account: Option<String>,
    pub(super) shows_sources: bool,
    /// Whether the page reloads itself, because something on it is still running.
    pub(super) is_live: bool,
    pub(super) assets: &'static str,
}

impl Frame {
    pub(super) fn new<'a>(caller: impl Into<Option<&'a Caller>>, section: Section, title: impl Into<String>) -> Self {
        let caller = caller.into();
        let name =
            |caller: &Caller| caller.token_user.as_ref().map_or(&*caller.account.name, |user| user.name()).to_owned();
        Self {
            title: title.into(),
            section,
            trail: Vec::new(),
            account: caller.map(name),
            shows_sources: caller.is_some_and(|caller| !caller.account.is_confined()),
            is_live: false,
            assets: &assets::VERSION,
        }
    }

    pub(super) fn under(mut self, trail: impl IntoIterator<Item = Link>) -> Self {
        self.trail.extend(trail);
        self
    }

    pub(super) fn live_if(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }
}

pub(super) fn render(status: StatusCode, page: &impl Template) -> Reply {
    let html = page.render().map_err(|error| Refusal::Failed(format!("the page cannot be shown: {error}")))?;
    Ok((status, Html(html)).into_response())
}

/// Ends a form that was carried out, so that reloading the next page repeats nothing.
pub(super) fn see(url: &str) -> Reply {
    Ok(Redirect::to(url).into_response())
}

/// A refusal on its way to becoming a page. Its status and headers are the API's.
pub(crate) struct Problem(ErrorReply);

#[derive(Clone)]
struct Explanation(String);

impl<T: Into<ErrorReply>> From<T> for Problem {
    fn from(rejection: T) -> Self {
        Self(rejection.into())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let text = match &self.0 {
            ErrorReply::Refused(refusal) => sentence(&refusal.to_string()),
            ErrorReply::Protocol(_, description) => sentence(description),
        };
        let mut response = self.0.into_response();
        response.extensions_mut().insert(Explanation(text));
        response
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    frame: Frame,
    status: u16,
    text: String,
}

/// Puts a page in the place of a problem's JSON.
pub(super) fn explain(mut response: Response, caller: Option<&Caller>) -> Response {
    let Some(Explanation(text)) = response.extensions_mut().remove() else { return response };
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(header::CONTENT_TYPE);
    let frame = Frame::new(caller, Section::None, parts.status.canonical_reason().unwrap_or_default());
    let page = ProblemPage { frame, status: parts.status.as_u16(), text };
    (parts, Html(page.render().unwrap_or_default())).into_response()
}

pub(super) async fn unknown() -> Problem {
    Refusal::NotFound("there is no such page".to_owned()).into()
}
