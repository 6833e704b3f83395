//! What carries out a bundle's actions: its program, or its playbooks.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use authoring::{Findings, Project};
use broker_core::Service;
use format_yaml::{Error, Node};

use crate::PROGRAM;

const ACTIONS: [&str; 5] = ["provision", "deprovision", "update", "bind", "unbind"];

fn playbook(folder: &Path, action: &str) -> Option<PathBuf> {
    ["yml", "yaml"].into_iter().map(|ending| folder.join(format!("{action}.{ending}"))).find(|file| file.is_file())
}

pub(super) fn check(project: &Project, is_ansible: bool, spec: &Node, service: &Service, findings: &mut Findings) {
    match super::playbooks(&project.folder).filter(|_| is_ansible) {
        Some(folder) => playbooks(&project.file, spec, service, &folder, findings),
        None => program(&project.folder.join(PROGRAM), findings),
    }
    let is_needed = |file: &&PathBuf| file.is_file() && !is_ansible;
    let actions = ACTIONS.iter().filter_map(|action| playbook(&super::playbooks(&project.folder)?, action));
    let needed: Vec<_> = [project.folder.join(PROGRAM)]
        .iter()
        .filter(is_needed)
        .cloned()
        .chain(actions.filter(|_| is_ansible))
        .collect();
    let packed = project.files().map_err(|error| Error::at(1, error.to_string()));
    for packed in findings.unless_error(&project.file, packed).iter() {
        for file in needed.iter().filter(|file| !packed.iter().any(|(path, _)| path == *file)) {
            findings.error(file, Error::at(1, "an ignore file keeps it out of the image"));
        }
    }
}

fn program(file: &Path, findings: &mut Findings) {
    let Some(content) = findings.content(file) else { return };
    let first_line = content.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let cause = if !fs::metadata(file).is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0) {
        "it is not executable; run chmod +x on it"
    } else if content.starts_with("\u{feff}".as_bytes()) {
        "it starts with a byte-order mark, which hides its #! line; save it without one"
    } else if first_line.starts_with(b"#!") && first_line.ends_with(b"\r") {
        "its lines end in CRLF, so its interpreter is not found; save it with LF"
    } else {
        return;
    };
    findings.error(file, Error::at(1, cause));
}

fn playbooks(spec_file: &Path, spec: &Node, service: &Service, folder: &Path, findings: &mut Findings) {
    for action in ACTIONS {
        let file = playbook(folder, action);
        let missing = format!("{} has no {action}.yml", folder.display());
        match (file, action) {
            (None, "provision" | "deprovision") => findings.error(spec_file, Error::at(1, missing)),
            (None, "update") if service.offering.plan_updateable => {
                findings.warning(spec_file, spec.mistake("plans", format!("{missing}, so a change of plan fails")));
            }
            (None, _) => {}
            (Some(file), _) => {
                if action.ends_with("bind") && !service.runs_on_bind {
                    findings.warning(&file, Error::at(1, "it is not run unless apb.yml says `runs_on_bind: true`"));
                }
                if findings.tree(&file).is_some_and(|(_, tree)| !matches!(tree.kind, format_yaml::Kind::List(_))) {
                    findings.error(&file, Error::at(1, "a playbook is a list of plays"));
                }
            }
        }
    }
}
