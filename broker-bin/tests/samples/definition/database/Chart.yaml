apiVersion: v2
name: database
description: PostgreSQL, written as published charts are, for no broker
version: 1.0.0
