//! The confirmations that come before a deprovision or an unbind.

use broker_core::Refusal;

use super::{
    bindings::Binding,
    form::{ActionPage, Control, Entered, Field, Form, Submission},
    guard::Visit,
    page::{Frame, Reply, Section, see},
    paths::{self, Address},
    present::Instance,
};

const CONFIRMATION: &str = "confirmation";
const ABANDONED: &str = "abandoned";

/// A platform is never told of a deletion here, so that is only for what it has lost track of.
fn page(visit: &Visit, instance: &Instance, title: String, lead: &str, mut form: Form) -> ActionPage {
    let warning = instance.manager.as_ref().map(|manager| {
        let field = Field::new(ABANDONED, &format!("{manager} no longer manages this"), "");
        form.add("", Field { control: Control::Checkbox, ..field.required("") });
        format!(
            "This belongs to {manager}: delete it there. If you delete it here, the platform is not told. It goes on \
             showing it as ready, and its applications are left with credentials that may no longer work."
        )
    });
    let frame = Frame::new(&visit.caller, Section::Instances, title).under(instance.trail());
    ActionPage { warning, ..ActionPage::new(frame, lead, form.destructive()) }
}

fn is_confirmed(form: &mut Form, instance: &Instance, entered: &Entered) -> bool {
    if instance.manager.is_some() && entered.trimmed(ABANDONED) != "true" {
        form.reject(ABANDONED, "Tick this, or delete it in the platform.");
    }
    form.read(entered).is_some()
}

/// The page of something that is being deleted. It leads on to the list once that is gone.
fn follow(url: &str) -> Reply {
    see(&paths::with(url, &[("deleting", "true")]))
}

pub(super) async fn deprovision(visit: Visit, address: Address, Submission(entered): Submission) -> Reply {
    let id = address.id("instance");
    let instance = match Instance::load(&visit, id).await {
        Err(Refusal::NotFound(_)) if entered.is_some() => return follow(&paths::instance(id)),
        instance => instance?,
    };
    let mut form = Form::new(format!("{}/delete", instance.url), "Delete instance", &instance.url);
    form.add("", Field::new(CONFIRMATION, &format!("Type “{}” to confirm", instance.title), "").required(""));
    let lead = "This removes the instance and its data for good. Its bindings must be removed first.";
    let mut page = page(&visit, &instance, format!("Delete {}", instance.title), lead, form);
    let Some(entered) = entered else { return page.show() };
    if ![instance.title.trim(), id].contains(&entered.trimmed(CONFIRMATION)) {
        page.form.reject(CONFIRMATION, "This is not the instance's name.");
    }
    if is_confirmed(&mut page.form, &instance, &entered) {
        match visit.broker.deprovision(&visit.caller, id, true).await {
            Ok(_) | Err(Refusal::Gone) => return follow(&instance.url),
            Err(refusal) => page.form.refuse(refusal, &visit.caller),
        }
    }
    page.show()
}

pub(super) async fn unbind(visit: Visit, address: Address, Submission(entered): Submission) -> Reply {
    let instance = Instance::load(&visit, address.id("instance")).await?;
    let binding = match Binding::load(&visit, &address).await {
        Err(Refusal::NotFound(_)) if entered.is_some() => return see(&instance.url),
        binding => binding?,
    };
    let form = Form::new(format!("{}/delete", binding.url), "Unbind", &binding.url);
    let lead = match instance.view.service.runs_on_bind {
        true => "Applications that use this binding's credentials may lose their access. This cannot be undone.",
        false => "This binding shows the instance's own credentials, so removing it does not revoke them.",
    };
    let mut page = page(&visit, &instance, format!("Unbind {}", binding.id()), lead, form);
    if entered.is_some_and(|entered| is_confirmed(&mut page.form, &instance, &entered)) {
        match visit.broker.unbind(&visit.caller, instance.id(), binding.id(), true).await {
            Ok(_) | Err(Refusal::Gone) => return follow(&binding.url),
            Err(refusal) => page.form.refuse(refusal, &visit.caller),
        }
    }
    page.show()
}
