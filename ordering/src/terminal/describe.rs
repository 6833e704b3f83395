//! `chandler describe`.

use format_json::{entries, items, text};
use serde_json::Value;

use super::{
    arguments::{Describe, Subject},
    listings::binding_table,
    output::{age, plain, say, shortened, table},
};
use crate::{
    lookup,
    shop::{Error, Health, Item, Plan, Service, Shop},
};

const MOST_EVENTS: usize = 10;

fn fields<'a>(all: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let given = all.into_iter().filter(|(_, value)| !value.is_empty());
    table(["", ""], given.map(|(name, value)| [format!("{name}:"), value]))
}

fn section(title: &str, body: &str) -> String {
    let lines: String = body.lines().map(|line| format!("\n  {line}").trim_end_matches(' ').to_owned()).collect();
    if body.trim().is_empty() { String::new() } else { format!("\n\n{title}:{lines}") }
}

async fn item(shop: &dyn Shop, item: &Item) -> Result<String, Error> {
    let name = &item.name;
    let optional = |value: &Option<String>| value.clone().unwrap_or_default();
    let upgrade =
        item.upgrade.as_ref().map(|version| format!("{version}; take it with `chandler upgrade {}`", name.instance));
    let mut shown = fields([
        ("Name", name.own().to_owned()),
        ("Namespace", optional(&name.namespace)),
        ("Instance", name.binding.iter().map(|_| &*name.instance).collect()),
        ("Service", item.service.clone()),
        ("Plan", item.plan.clone()),
        ("Status", item.status.clone()),
        (if item.health == Health::Working { "Progress" } else { "Why" }, item.message.clone()),
        ("What to do", item.advice.clone()),
        ("Version", optional(&item.version)),
        ("Upgrade", optional(&upgrade)),
        ("Dashboard", optional(&item.dashboard_url)),
        ("Secret", optional(&item.secret)),
        ("Expires", optional(&item.expires_at.map(|time| format!("{time:.0}")))),
        ("Id", item.id.clone()),
        ("Age", age(item.created_at)),
    ]);
    let parameters = item.parameters.iter().flat_map(|all| all.iter());
    shown += &section("Parameters", &fields(parameters.map(|(name, value)| (name.as_str(), plain(value)))));
    if name.binding.is_none() {
        shown += &section("Bindings", &binding_table(&shop.bindings(Some(&name.instance), false).await?));
    }
    // Some who may read an object may not read events.
    let history = shop.history(item).await.unwrap_or_default();
    let latest = history[history.len().saturating_sub(MOST_EVENTS)..].iter();
    let rows = latest.map(|entry| [age(entry.time), entry.reason.clone(), entry.message.clone()]);
    Ok(shown + &section("Events", &table(["AGE", "REASON", "MESSAGE"], rows)))
}

fn parameter_table(schema: &Value, update_schema: &Value) -> String {
    let row = |(name, property): (&String, &Value)| {
        let kind = match items(&property["enum"]) {
            [] => format_form::Form::new(schema, &Value::Null).field(name).types().join("|"),
            choices => shortened(&choices.iter().map(plain).collect::<Vec<_>>().join("|"), 40),
        };
        let is_required = items(&schema["required"]).iter().any(|required| required == name);
        let default = property.get("default").map(|value| shortened(&plain(value), 30));
        let updatable = if update_schema["properties"][name].is_null() { "" } else { "yes" };
        let about = property["description"].as_str().unwrap_or(text(&property["title"]));
        [
            name.clone(),
            kind,
            default.or(is_required.then(|| "(required)".to_owned())).unwrap_or_default(),
            updatable.to_owned(),
            about.to_owned(),
        ]
    };
    table(["NAME", "TYPE", "DEFAULT", "UPDATABLE", "DESCRIPTION"], entries(&schema["properties"]).map(row))
}

fn plan(plan: &Plan) -> String {
    let about = fields([
        ("Description", plan.description.clone()),
        ("Free", plan.free.to_string()),
        ("Bindable", plan.bindable.to_string()),
        ("Version", plan.version.clone().unwrap_or_default()),
    ]);
    let create = section("Parameters", &parameter_table(&plan.create_schema, &plan.update_schema));
    let bind = section("Binding parameters", &parameter_table(&plan.bind_schema, &Value::Null));
    section(&format!("Plan {}", plan.name), &(about + &create + &bind))
}

fn service(Service { name, broker, description, tags, plans, .. }: Service) -> String {
    let about = fields([("Name", name), ("Broker", broker), ("Description", description), ("Tags", tags.join(", "))]);
    about + &plans.iter().map(plan).collect::<String>()
}

pub(crate) async fn run(shop: &dyn Shop, arguments: Describe) -> Result<(), Error> {
    say(match arguments.what {
        Subject::Instance { instance } => item(shop, &lookup::instance(shop, &instance).await?).await?,
        Subject::Binding(name) => {
            item(shop, &lookup::binding(shop, &name.instance, name.binding.as_deref()).await?).await?
        }
        Subject::Service { service: name } => service(lookup::service(shop, &name).await?),
    })
}
