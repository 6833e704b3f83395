//! A team's developer at the command line, and its own Chandler broker.

use serde_json::json;

use super::Team;
use crate::support::{
    customer::Customer,
    server::{Server, Setup},
    write,
};

/// Someone with the role `edit`, whose context is the team's namespace.
pub(crate) async fn editor(team: &Team) -> Customer {
    let (name, token) = team.lab.service_account(&team.name, "editor").await;
    team.lab.grant("edit", &name, Some(&team.name)).await;
    team.lab.wait_for_right(&name, json!({"verb": "get", "resource": "secrets", "namespace": team.name})).await;
    let user = Customer::new();
    let file = user.path("kubeconfig");
    team.lab.write_kubeconfig(&file, &token);
    let mut kubeconfig = crate::support::read_yaml(&file);
    kubeconfig["contexts"][0]["context"]["namespace"] = team.name.clone().into();
    write(&file, kubeconfig.to_string());
    user.with("KUBECONFIG", file.to_str().unwrap())
}

/// Starts it as the ServiceBroker `own`.
pub(crate) async fn own_broker(team: &Team, setup: &Setup) -> Server {
    let server = setup.start().await;
    team.register("ServiceBroker", "own", &server.url, json!({"insecureSkipTLSVerify": true})).await.ready().await;
    server
}

/// Makes the local probe fail every unbind and deprovision. Returns its program as it was.
pub(crate) fn break_deletions(setup: &Setup) -> String {
    let sound = std::fs::read_to_string(setup.path("bundles/probe/run")).unwrap();
    let faulty = sound.replace("action=$1\n", "action=$1\ncase $action in deprovision | unbind) exit 3 ;; esac\n");
    write(setup.path("bundles/probe/run"), faulty);
    sound
}
