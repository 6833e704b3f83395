- name: Make the service
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Look for the password of an earlier run
      kubernetes.core.k8s_info:
        kind: Secret
        namespace: "{{ namespace }}"
        name: "{{ object_name }}"
      register: earlier

    - name: Keep that password, or make one
      ansible.builtin.set_fact:
        password: >-
          {{ earlier.resources[0].data.password | b64decode if earlier.resources
             else lookup('password', '/dev/null', length=32, chars=['ascii_letters', 'digits']) }}

    - name: Write the Secret
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: Secret
          metadata:
            namespace: "{{ namespace }}"
            name: "{{ object_name }}"
          stringData:
            greeting: "{{ greeting }}"
            password: "{{ password }}"

    # Bindings get these.
    - name: Return the credentials
      asb_encode_binding:
        fields:
          greeting: "{{ greeting }}"
          password: "{{ password }}"
