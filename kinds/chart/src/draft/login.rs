//! Finds the values that make the user, password and database of a binding.

use format_json::{is_blank, text};

use super::{
    document::{Document, Parameter},
    endpoint::Protocol,
    keys::Key,
    probe::{Probe, Setting},
    rendering::{Place, Rendering, for_any_instance},
    roles::{Candidate, FOREIGN, Owner, Role, may_be_secret},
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
/// Each has its password, and then its name if the chart has none for it.
fn admins(all: &[Candidate], protocol: Protocol) -> Vec<Vec<Setting>> {
    let name = if protocol.admin.is_empty() { "admin" } else { protocol.admin };
    let with_user = |password: &Candidate| {
        let unnamed = user_of(password, all).filter(|user| is_blank(&user.key.default));
        [Setting::generated(password.key)]
            .into_iter()
            .chain(unnamed.map(|user| Setting::fixed(user.key, name)))
            .collect()
    };
    all.iter().filter(|it| it.role == Role::Password && it.owner == Owner::Admin).map(with_user).collect()
}

fn lands(rendering: &Rendering, password: &Setting) -> bool {
    rendering.holds(password.marker()) && !rendering.refers_to(password.marker())
}

/// The best first.
fn attempts<'a>(all: &'a [Candidate], protocol: Protocol) -> Vec<Attempt<'a>> {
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
    attempts.truncate(MAX_PASSWORDS_TRIED);
    attempts
}

/// What a refusal names beside a password: another secret, or a value of which the chart's comments have an example.
fn asked_for(refusal: &str, password: &Key, keys: &[Key]) -> Vec<Setting> {
    let is_asked = |key: &&Key| {
        let is_unset = key.takes_text() && is_blank(&key.default) && !key.has_word(FOREIGN);
        is_unset && key.path != password.path && key.parent() == password.parent() && refusal.contains(key.name())
    };
    let answer = |key: &Key| {
        if may_be_secret(key.name()) {
            return Some(Setting::generated(key));
        }
        let example = Some(format_yaml::parse(&key.example).ok()?.to_json()).filter(|it| !is_blank(it))?;
        Some(Setting::fixed(key, example).because("The chart needs this. It is the chart's own example."))
    };
    keys.iter().filter(is_asked).filter_map(answer).collect()
}

impl Attempt<'_> {
    /// Renders it with markers on top of `base`, which grows by what the chart asks for.
    fn mark(
        self,
        probe: &Probe,
        keys: &[Key],
        base: &mut Vec<Setting>,
        admins: &[Setting],
    ) -> Result<Rendering, String> {
        let names = [self.user, self.database].into_iter().flatten().map(|it| Setting::marked(it.key));
        let own: Vec<_> = names.chain([Setting::generated(self.password.key)]).collect();
        probe.render(&[base, admins, &own].concat()).or_else(|refusal| {
            let asked = asked_for(&refusal, self.password.key, keys);
            if asked.is_empty() {
                return Err(refusal);
            }
            probe.render(&[base, &asked, admins, &own].concat()).inspect(|_| base.extend(asked))
        })
    }

    /// Itself, and then with fewer names. A user can be left alone only if the chart names one.
    fn and_fewer(self) -> impl Iterator<Item = Self> {
        let without_database = self.database.map(|_| Self { database: None, ..self });
        let named_user = self.user.filter(|it| !is_blank(&it.key.default));
        [Some(self), without_database, named_user.map(|_| Self { user: None, database: None, ..self })]
            .into_iter()
            .flatten()
    }

    /// Whose password it is, if no parameter says so.
    fn fixed_user(self, protocol: Protocol) -> Option<String> {
        let named = self.user.map_or("", |user| text(&user.key.default));
        let qualifier = self.password.qualifier.first().map_or("", String::as_str);
        [named, protocol.admin, qualifier].into_iter().find(|name| !name.is_empty()).map(for_any_instance)
    }
}

pub(super) fn find(
    probe: &mut Probe,
    keys: &[Key],
    all: &[Candidate],
    protocol: Protocol,
    document: &mut Document,
) -> Option<Login> {
    let (admins, mut doubt) = (admins(all, protocol), None);
    for whole in attempts(all, protocol) {
        let mut settings = switches(whole.password, all);
        let marked = whole.and_fewer().find_map(|attempt| {
            let marked = attempt.mark(probe, keys, &mut settings, &admins.concat()).inspect_err(|refusal| {
                doubt.get_or_insert_with(|| {
                    format!("The chart refuses a login by {}; {refusal}", whole.password.key.dotted())
                });
            });
            Some((attempt, marked.ok()?))
        });
        let Some((attempt, marked)) = marked else { continue };
        let has_landed = |admin: &&Vec<Setting>| admin.first().is_some_and(|password| lands(&marked, password));
        settings.extend(admins.iter().filter(has_landed).flatten().cloned());
        if let Some(login) = settle(probe, attempt, &marked, settings, protocol, document) {
            return Some(Login { user: login.user.or_else(|| whole.fixed_user(protocol)), ..login });
        }
    }
    document.doubts.extend(doubt);
    None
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
