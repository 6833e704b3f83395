apiVersion: v2
name: "new-service"
version: 0.1.0
description: A login and a greeting
