# Prometheus rules for the gauges of `lake status --metrics`. docs/monitoring.md says how to collect those.
groups:
  - name: lake
    rules:
      - alert: DatasetBlocked
        expr: lake_dataset_state{state=~"blocked|failed|invalid"} == 1
        for: 30m
        annotations:
          summary: "{{ $labels.dataset }} is {{ $labels.state }}. `lake status` says why."
      - alert: ErasureOverdue
        expr: lake_erasure_pending_seconds > 6 * 3600
        annotations:
          summary: An erasure is not finished, and nothing is published until it is. Run `lake build`.
      - alert: DropNotPublished
        expr: lake_unpublished_seconds > 86400
        annotations:
          summary: "{{ $labels.dataset }} lacks a drop that landed over a day ago."
      - alert: CandidateNotReviewed
        expr: lake_candidate_waiting_seconds > 86400
        annotations:
          summary: "A candidate of {{ $labels.dataset }} has waited for over a day. See `lake review`."
      - alert: DropNotLanded
        expr: lake_inbox_waiting_seconds > 86400
        annotations:
          summary: "A drop of {{ $labels.source }} has lain in the inbox for over a day."
      - alert: LakeNeedsAPerson
        expr: lake_needs_a_person > 0
        for: 4h
        annotations:
          summary: Run `lake status --check`.
      - alert: LakeNotReporting
        expr: absent(lake_needs_a_person) or time() - node_textfile_mtime_seconds{file=~".*lake.prom"} > 3600
        for: 15m
        annotations:
          summary: "`lake status --metrics` has not succeeded lately."
