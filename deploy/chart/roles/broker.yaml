# All that `chandler serve` needs. Bind the ClusterRole cluster-wide, and the Role in the broker's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-broker
rules:
  # Sandboxes, and namespaces for requests that name none.
  - {apiGroups: [""], resources: [namespaces], verbs: [create, delete, get, list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create, delete, list]}
  # Every sandbox needs edit. Add each role that openshift.sandbox_role or sandbox.roles names.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [edit], verbs: [bind, get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, delete, deletecollection, list]}
  # What can serve a template's passthrough and reencrypt Routes. Without these, the section `cluster` must say.
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [get]}
  # Bearer tokens and the user check.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # The same two jobs on OpenShift.
  - {apiGroups: [project.openshift.io], resources: [projects], verbs: [create]}
  - {apiGroups: [authorization.openshift.io], resources: [subjectrulesreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chandler-broker
rules:
  # The encryption keys, registry credentials, pull secrets and associated secrets.
  - {apiGroups: [""], resources: [secrets], verbs: [create, get, update]}
  - {apiGroups: [chandler.io], resources: [brokerrecords], verbs: [create, delete, get, list, patch, update, watch]}
  # Noticing and importing the Automation Broker's records.
  - {apiGroups: [automationbroker.io], resources: [bundlebindings, bundleinstances, bundles], verbs: [list]}
  # Sources in this namespace. For those in another, bind these two rules there.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  - apiGroups: [image.openshift.io, template.openshift.io]
    resources: [imagestreamimages, imagestreams, imagestreamtags, templates]
    verbs: [get, list]
