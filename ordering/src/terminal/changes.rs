//! The commands that make or change one thing.

use indicatif::MultiProgress;

use super::{
    arguments::{Bind, Delivery, Printing, Provision, Rotate, Update, Waiting},
    output::{Output, note, print_credentials, say},
    prompts,
    spinner::wait,
};
use crate::{
    form::Form,
    lookup,
    shop::{Effect, Error, Health, Item, Kind, Name, Order, OrderState, Plan, Service, Shop, Ticket},
};

/// An order that was taken, and how it ended unless nobody waited for that.
pub(crate) struct Placed {
    ticket: Ticket,
    ending: Option<OrderState>,
}

pub(crate) async fn carry_out(
    shop: &dyn Shop,
    item: &Item,
    order: Order<'_>,
    waiting: &Waiting,
) -> Result<Placed, Error> {
    let ticket = shop.place(item, order).await?;
    let ending = match waiting.no_wait && !ticket.has_ended {
        true => None,
        false => Some(wait(shop, &ticket, *waiting.timeout, &MultiProgress::new()).await?),
    };
    ending.iter().filter(|ending| !ending.message.is_empty()).for_each(|ending| note(&ending.message));
    Ok(Placed { ticket, ending })
}

impl Placed {
    /// `done` is said only of what is known to have happened.
    pub(crate) fn outcome(&self, done: &str) -> String {
        let name = &self.ticket.name;
        match self.ending.as_ref().map(|ending| ending.effect) {
            None => format!("{name} is being {done}"),
            Some(Effect::AsAsked) => format!("{name} {done}"),
            Some(Effect::NothingRan) => format!("nothing was run for {name}"),
            Some(Effect::Uncertain) => format!("{name} may have been {done}"),
            Some(Effect::NoteDropped) => format!("only the local note of {name} was dropped"),
        }
    }

    async fn report(&self, shop: &dyn Shop, done: &str, printing: &Printing) -> Result<(), Error> {
        let item = shop.find(&self.ticket.name).await?.unwrap_or_default();
        if let Some(output) = printing.output {
            return output.print(&item, [self.ticket.name.own()]);
        }
        let more = item.secret.map(|name| format!("; its credentials are in the Secret {name}"));
        let more = more.or(item.dashboard_url.map(|url| format!("; its dashboard is {url}")));
        say(self.outcome(done) + &more.unwrap_or_default())
    }
}

fn blank(name: Name) -> Item {
    Item { name, ..Item::default() }
}

fn choose_plan<'a>(service: &'a Service, given: Option<&str>) -> Result<&'a Plan, Error> {
    match (given, &service.plans[..]) {
        (Some(given), _) => lookup::plan(service, given),
        (None, [only]) => Ok(only),
        (None, plans) if prompts::is_possible() => prompts::plan(plans),
        (None, plans) => {
            let names: Vec<_> = plans.iter().map(|plan| &*plan.name).collect();
            Err(Kind::Invalid.because(format!("choose with --plan: {}", names.join(", "))))
        }
    }
}

pub(crate) async fn provision(shop: &dyn Shop, arguments: Provision) -> Result<(), Error> {
    let Provision { instance, service, plan, parameters, waiting, printing, .. } = arguments;
    Output::refuse_env(printing.output)?;
    let service = &lookup::service(shop, &service).await?;
    let plan = choose_plan(service, plan.as_deref())?;
    let parameters = Form { schema: &plan.create_schema, metadata: &plan.metadata }.complete(&parameters)?;
    let order = Order::Provision { service, plan, parameters };
    let placed = carry_out(shop, &blank(Name::new(&instance, None)), order, &waiting).await?;
    placed.report(shop, "provisioned", &printing).await
}

pub(crate) async fn update(shop: &dyn Shop, arguments: Update) -> Result<(), Error> {
    let Update { instance, plan, changes, waiting, printing, .. } = arguments;
    Output::refuse_env(printing.output)?;
    let instance = lookup::instance(shop, &instance).await?;
    let service = lookup::service_of(shop, &instance).await?;
    let name = &instance.service;
    let plan = match (plan, &service) {
        (Some(_), None) => return Err(Kind::NotFound.because(format!("the catalog no longer lists {name}"))),
        (Some(plan), Some(service)) => Some(lookup::plan(service, &plan)?),
        (None, _) => None,
    };
    let target = plan.cloned().unwrap_or_else(|| lookup::own_plan(service.as_ref(), &instance));
    // A provision that failed may be sent again with any of its parameters.
    let is_retry = !instance.is_provisioned || target.update_schema.is_null();
    let schema = if is_retry { &target.create_schema } else { &target.update_schema };
    let parameters = Form { schema, metadata: &target.metadata }.changes(&changes)?;
    let placed = carry_out(shop, &instance, Order::Update { plan, parameters }, &waiting).await?;
    placed.report(shop, "updated", &printing).await
}

async fn deliver(
    shop: &dyn Shop,
    item: &Item,
    order: Order<'_>,
    done: &str,
    delivery: &Delivery,
) -> Result<Ticket, Error> {
    let Delivery { show_credentials, waiting, printing } = delivery;
    let wants_credentials = *show_credentials || printing.output == Some(Output::Env);
    if wants_credentials && waiting.no_wait {
        return Err(Kind::Invalid.because("with --no-wait there are no credentials to show yet"));
    }
    let placed = carry_out(shop, item, order, waiting).await?;
    if !wants_credentials {
        return placed.report(shop, done, printing).await.map(|()| placed.ticket);
    }
    let ticket = placed.ticket;
    let credentials = match &ticket.credentials {
        Some(sent) => sent.clone(),
        None => shop.credentials(&shop.find(&ticket.name).await?.unwrap_or(blank(ticket.name.clone()))).await?,
    };
    print_credentials(&credentials, printing.output).map(|()| ticket)
}

pub(crate) async fn bind(shop: &dyn Shop, Bind { name, parameters, delivery, .. }: Bind) -> Result<(), Error> {
    let instance = &lookup::instance(shop, &name.instance).await?;
    let plan = lookup::own_plan(lookup::service_of(shop, instance).await?.as_ref(), instance);
    if !plan.bindable {
        return Err(Kind::Invalid.because(format!("plan {} of {} takes no bindings", plan.name, instance.service)));
    }
    if !instance.is_provisioned && instance.health != Health::Working {
        return Err(Kind::Failed.because(format!("{} is not provisioned: {}", instance.name, instance.message)));
    }
    let parameters = Form { schema: &plan.bind_schema, metadata: &plan.metadata }.complete(&parameters)?;
    deliver(shop, &blank(name.name()), Order::Bind { instance, parameters }, "made", &delivery).await.map(drop)
}

pub(crate) async fn rotate(shop: &dyn Shop, Rotate { name, delivery, .. }: Rotate) -> Result<(), Error> {
    let binding = lookup::binding(shop, &name.instance, name.binding.as_deref()).await?;
    let successor = deliver(shop, &binding, Order::Rotate, "given new credentials", &delivery).await?.name;
    if successor != binding.name {
        let instance = &binding.name.instance;
        let old = binding.name.own();
        note(format!(
            "The successor is {successor}. The old credentials work until `chandler unbind {instance} {old}`."
        ));
    }
    Ok(())
}
