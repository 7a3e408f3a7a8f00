# Prometheus alert rules for Tarn. They expect each node's /metrics to be scraped under the
# job "tarn". operations.md has a section for each alert, under its name.
groups:
  - name: tarn
    rules:
      - alert: TarnShardsLeaderless
        expr: max by (job) (tarn_shards_leaderless) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} shards have no leader, so they take no writes or reads"

      - alert: TarnWritesRefused
        expr: tarn_disk_pressure >= 3
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a full disk, and writes to its shards are refused"

      - alert: TarnDiskStalled
        expr: tarn_disk_stalled > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} does not answer"

      - alert: TarnReplicasDisputed
        expr: tarn_shards_disputed > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} shards led by {{ $labels.instance }} have replicas that differ, with no majority"

      - alert: TarnNodeDown
        expr: up{job="tarn"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: TarnNodeUnreachable
        expr: max by (job) (tarn_nodes - tarn_nodes_up) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node gets no answer from {{ $value }} of the cluster's members"

      - alert: TarnShardsDegraded
        expr: sum by (job) (tarn_shards_degraded) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} shards have a voter that is down or behind"

      - alert: TarnMovesSlow
        expr: sum by (job) (tarn_shards_moving) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Replicas have been moving for six hours"

      - alert: TarnReplicasFailed
        expr: tarn_replicas_failed > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} replicas on {{ $labels.instance }} have stopped"

      - alert: TarnReplicaRebuilt
        expr: increase(tarn_replicas_rebuilt_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has found a damaged replica, and replaces it"

      - alert: TarnTablesDamaged
        expr: tarn_tables_damaged > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a damaged file of its tables, and needs a restart"

      - alert: TarnDiskShort
        expr: tarn_disk_pressure > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is short of disk space"

      - alert: TarnArchiveFailing
        expr: max by (job, database, dataset) (tarn_archive_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.dataset }} cannot be archived"

      # Raise the threshold for datasets whose archive.interval is over ten minutes.
      - alert: TarnArchiveLagging
        expr: max by (job, database, dataset) (tarn_archive_lag_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Rows of {{ $labels.database }}.{{ $labels.dataset }} have waited {{ $value | humanizeDuration }} for the archive"

      - alert: TarnScrubOverdue
        expr: tarn_scrub_age_seconds > 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not finished a scrub for a week"

      - alert: TarnJobFailed
        expr: max by (job, name) (tarn_job_failed) > 0
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} has failed"

      # Raise the threshold for jobs whose checkpoint.interval is over five minutes.
      - alert: TarnJobStalled
        expr: time() - tarn_job_checkpoint_timestamp_seconds > 600 and tarn_job_running == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.name }} has completed no checkpoint for {{ $value | humanizeDuration }}"

      - alert: TarnCertificateExpiring
        expr: tarn_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within a week"
