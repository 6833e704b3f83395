version: 1.0
name: "new-service"
description: A login and a greeting
bindable: true
plans:
  - name: default
    description: The only plan
    free: true
    parameters:
      - name: greeting
        title: Greeting
        type: string
        default: Hello
        updatable: true
