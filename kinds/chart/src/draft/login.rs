//! Finds the values that make the user, password and database of a binding.

use format_json::{is_blank, text};

use super::{
    document::{Document, Parameter},
    endpoint::Protocol,
    probe::{Probe, Setting},
    rendering::{Place, Rendering},
    roles::{Candidate, Owner, Role},
};

pub(super) const DEFAULT_NAME: &str = "app";
const MAX_PASSWORDS_TRIED: usize = 6;

/// Each text is as a definition says it.
pub(super) struct Login {
    pub(super) password: Setting,
    /// Where the password was while the names were markers. A place that still has it does not depend on them.
    pub(super) places: Vec<Place>,
    pub(super) user: Option<String>,
    pub(super) database: Option<String>,
    pub(super) is_admin: bool,
}

#[derive(Clone, Copy)]
struct Attempt<'a> {
    password: &'a Candidate<'a>,
    user: Option<&'a Candidate<'a>>,
    database: Option<&'a Candidate<'a>>,
}

fn user_of<'a>(password: &Candidate, all: &'a [Candidate]) -> Option<&'a Candidate<'a>> {
    let is_beside = |it: &&Candidate| it.key.parent() == password.key.parent() && it.qualifier == password.qualifier;
    let users = all.iter().filter(|it| it.role == Role::User).filter(is_beside);
    users.min_by_key(|user| user.key.default.is_array() != password.key.default.is_array())
}

/// One beside the password, or else one that belongs to no other login.
fn database_of<'a>(password: &Candidate, all: &'a [Candidate]) -> Option<&'a Candidate<'a>> {
    let is_beside = |one: &Candidate, other: &Candidate| one.key.parent() == other.key.parent();
    let is_free = |it: &Candidate| !all.iter().any(|other| other.role == Role::Password && is_beside(it, other));
    let databases = all.iter().filter(|it| it.role == Role::Database && it.owner <= Owner::Admin);
    databases.filter(|it| is_beside(it, password) || is_free(it)).min_by_key(|it| !is_beside(it, password))
}

fn switches(password: &Candidate, all: &[Candidate]) -> Vec<Setting> {
    let is_above = |it: &&Candidate| {
        it.role == Role::Switch
            && it.owner <= password.owner.min(Owner::Admin)
            && password.key.path.starts_with(it.key.parent())
    };
    all.iter()
        .filter(is_above)
        .map(|it| Setting::fixed(it.key, true).because("The chart's default is no login."))
        .collect()
}

/// An administrator without a password is open to all, or keeps the server from starting.
fn admins(all: &[Candidate], protocol: Protocol) -> Vec<(Setting, Option<Setting>)> {
    let name = if protocol.admin.is_empty() { "admin" } else { protocol.admin };
    let with_user = |password: &Candidate| {
        let unnamed = user_of(password, all).filter(|user| is_blank(&user.key.default));
        (Setting::generated(password.key), unnamed.map(|user| Setting::fixed(user.key, name)))
    };
    all.iter().filter(|it| it.role == Role::Password && it.owner == Owner::Admin).map(with_user).collect()
}

fn lands(rendering: &Rendering, password: &Setting) -> bool {
    rendering.holds(password.marker()) && !rendering.refers_to(password.marker())
}

pub(super) fn find(probe: &mut Probe, all: &[Candidate], protocol: Protocol, document: &mut Document) -> Option<Login> {
    let mut attempts: Vec<_> = all
        .iter()
        .filter(|it| it.role == Role::Password && it.owner <= Owner::Admin)
        .map(|password| Attempt {
            password,
            user: user_of(password, all),
            database: database_of(password, all).filter(|_| protocol.has_databases),
        })
        .collect();
    attempts
        .sort_by_key(|it| (it.password.owner, protocol.has_databases && (it.user.is_none() || it.database.is_none())));
    let admins = admins(all, protocol);
    attempts.into_iter().take(MAX_PASSWORDS_TRIED).find_map(|whole| {
        let mut fewer = vec![whole];
        fewer.extend(whole.database.map(|_| Attempt { database: None, ..whole }));
        // The user that the chart names stays, if it takes no other.
        fewer.extend(whole.user.filter(|it| !is_blank(&it.key.default)).map(|_| Attempt {
            user: None,
            database: None,
            ..whole
        }));
        let switches = switches(whole.password, all);
        let (attempt, marked) = fewer.into_iter().find_map(|attempt| {
            let mut settings = switches.clone();
            settings
                .extend(admins.iter().flat_map(|(password, user)| [Some(password), user.as_ref()]).flatten().cloned());
            settings.push(Setting::generated(attempt.password.key));
            settings.extend([attempt.user, attempt.database].into_iter().flatten().map(|it| Setting::marked(it.key)));
            Some((attempt, probe.trial(&settings)?))
        })?;
        let mut settings = switches;
        for (password, user) in admins.iter().filter(|(password, _)| lands(&marked, password)) {
            settings.extend([Some(password), user.as_ref()].into_iter().flatten().cloned());
        }
        let named_user = whole.user.map(|user| text(&user.key.default)).filter(|name| !name.is_empty());
        let mut login = settle(probe, attempt, &marked, settings, protocol, document)?;
        if login.user.is_none() {
            login.user = named_user.or(Some(protocol.admin)).filter(|name| !name.is_empty()).map(str::to_owned);
        }
        Some(login)
    })
}

/// Offers the names whose markers landed, and keeps them with their defaults.
fn settle(
    probe: &mut Probe,
    attempt: Attempt,
    marked: &Rendering,
    mut settings: Vec<Setting>,
    protocol: Protocol,
    document: &mut Document,
) -> Option<Login> {
    let password = Some(Setting::generated(attempt.password.key)).filter(|password| lands(marked, password))?;
    let has_landed = |it: &&Candidate| marked.holds(Setting::marked(it.key).marker());
    let is_admin = attempt.password.owner == Owner::Admin;
    let user = attempt.user.filter(has_landed).map(|user| {
        let names = [text(&user.key.default), protocol.admin, "admin"].into_iter().filter(|_| is_admin);
        let default = names.into_iter().find(|name| name.len() > 2 && name.bytes().all(|it| it.is_ascii_lowercase()));
        Parameter::user(user.key, default.unwrap_or(DEFAULT_NAME), if is_admin { "" } else { protocol.admin })
    });
    let database = attempt.database.filter(has_landed).map(|it| Parameter::database(it.key));
    settings.push(password.clone());
    settings.extend([&user, &database].into_iter().flatten().map(|it| it.setting.clone()));
    if !probe.keep_if(&settings, |rendering| lands(rendering, &password)) {
        return None;
    }
    let places = marked.places(password.marker()).cloned().collect();
    let expression = |it: &Parameter| it.setting.expression().to_owned();
    let login = Login {
        password,
        places,
        user: user.as_ref().map(expression),
        database: database.as_ref().map(expression),
        is_admin,
    };
    document.parameters.extend(database.into_iter().chain(user));
    Some(login)
}
