# All that `chandler controller` needs once the catalog is installed.
# Bind the ClusterRole cluster-wide, and the Role in the controller's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-controller
rules:
  # Finalizers, labels and one annotation. It never writes a spec.
  - apiGroups: [servicecatalog.k8s.io]
    resources: [clusterservicebrokers, servicebrokers, serviceinstances, servicebindings]
    verbs: [get, list, patch, watch]
  - apiGroups: [servicecatalog.k8s.io]
    resources: [clusterserviceclasses, clusterserviceplans, serviceclasses, serviceplans]
    verbs: [create, delete, get, list, patch, update, watch]
  - apiGroups: [servicecatalog.k8s.io]
    resources:
      - clusterservicebrokers/status
      - clusterserviceclasses/status
      - clusterserviceplans/status
      - servicebindings/status
      - servicebrokers/status
      - serviceclasses/status
      - serviceinstances/status
      - serviceplans/status
    verbs: [patch]
  - {apiGroups: [chandler.io], resources: [clusterserviceinstances], verbs: [get, list, patch, watch]}
  - apiGroups: [chandler.io]
    resources: [clusterserviceinstances/status, serviceaccesspolicies/status]
    verbs: [patch]
  - {apiGroups: [chandler.io], resources: [serviceaccesspolicies], verbs: [get, list, watch]}
  # Brokers' logins, parameters and credentials.
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete, get, list, update, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}
  # Whether a user may read a Secret, or adopt an instance.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # Whose address a namespaced broker has.
  - {apiGroups: [""], resources: [nodes, pods, services], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list]}
  # Whether the catalog is installed, or is being uninstalled.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [chandler-catalog]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chandler-controller
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, update]}
