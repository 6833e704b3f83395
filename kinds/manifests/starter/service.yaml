name: new-service
description: Hands out a token
manifests: [objects.yaml]

# All that a user may set.
parameters:
  - {name: greeting, type: string, default: Hello, updatable: true}
# Where it goes, by the kind and name of an object.
values:
  Secret/token:
    stringData:
      greeting: ${.parameters.greeting}
      token: ${.generated.token}

# Each object gets the instance's name in front of its own.
objects:
  secret: {kind: Secret, name: "${.instance.name}-token"}
credentials:
  greeting: ${.objects.secret.data.greeting}
  token: ${.objects.secret.data.token}
