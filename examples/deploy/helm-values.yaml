# Values for Dagster's own Helm chart, of the release in constraints.txt. docs/team.md says what to create first.
dagster-user-deployments:
  enabled: true
  deployments:
    - name: lake
      image:
        repository: registry.example.com/training-data-lake
        tag: "1"
        pullPolicy: IfNotPresent
      # This server can load its code again, which the lake asks of it when the settings of record change.
      codeServerArgs: [--module-name, lake_app.definitions]
      port: 3030
      includeConfigInLaunchedRuns:
        enabled: true
      envSecrets:
        - name: lake-credentials
      volumes:
        - name: settings
          configMap: {name: lake-yaml}
        - name: key
          secret: {secretName: lake-key}
      volumeMounts:
        - {name: settings, mountPath: /lake/lake.yaml, subPath: lake.yaml, readOnly: true}
        - {name: key, mountPath: /lake/.keys, readOnly: true}
      resources:
        requests: {cpu: "2", memory: 6Gi}

dagsterDaemon:
  runCoordinator:
    enabled: true
    config:
      queuedRunCoordinator:
        maxConcurrentRuns: 2

# A database of Dagster's own, apart from the catalog. The secret `dagster-postgresql-secret` has its password.
generatePostgresqlPasswordSecret: false
postgresql:
  enabled: false
  postgresqlHost: db.internal
  postgresqlUsername: dagster
  postgresqlDatabase: dagster

# Dagster's server asks for no token, and whoever reaches it can start runs. Put single sign-on in front of an ingress.
ingress:
  enabled: false
telemetry:
  enabled: false
