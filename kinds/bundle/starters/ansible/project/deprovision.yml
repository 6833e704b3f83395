# This must succeed even when there is nothing to remove.
- name: Remove the service
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete the Secret
      kubernetes.core.k8s:
        state: absent
        kind: Secret
        namespace: "{{ namespace }}"
        name: "{{ object_name }}"
