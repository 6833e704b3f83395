- name: Bring the service up to date
  ansible.builtin.import_playbook: provision.yml
