apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: "new-service"
  annotations:
    description: A login and a greeting
parameters:
  # A generated name lets one namespace hold several instances.
  - {name: NAME, displayName: Name of the Secret, generate: expression, from: "new-service-[a-z]{6}"}
  - {name: GREETING, displayName: Greeting, value: Hello}
  - {name: PASSWORD, displayName: Password, generate: expression, from: "[a-zA-Z0-9]{32}"}
objects:
  - apiVersion: v1
    kind: Secret
    metadata:
      name: ${NAME}
      # Bindings get these.
      annotations:
        template.openshift.io/expose-greeting: "{.data.greeting}"
        template.openshift.io/expose-password: "{.data.password}"
    stringData:
      greeting: ${GREETING}
      password: ${PASSWORD}
