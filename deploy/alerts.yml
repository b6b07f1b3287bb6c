# Prometheus rules for the metrics that bwtest.service writes every hour. Name this file in rule_files.
groups:
  - name: bwtest
    interval: 1m
    rules:
      # A GPU that is in use is not measured, so it stays faulty here until it is measured again.
      - record: pci:bwtest_faulty:max
        expr: >-
          max by (instance, host, pci) (bwtest_health{state="faulty"}) == 1
          or (pci:bwtest_faulty:max and on (instance, host, pci) bwtest_spared == 1)

      - alert: BwtestCardFaulty
        expr: pci:bwtest_faulty:max == 1
        labels:
          severity: critical
        annotations:
          summary: "The GPU at {{ $labels.pci }} of {{ $labels.host }} or its link is faulty."
          description: "Drain the node. 'journalctl -u bwtest' gives the cause and what to try."

      - alert: BwtestCardMissing
        expr: max by (instance, host) (bwtest_unseen_gpus) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} has a GPU that its driver does not show."
          description: "Drain the node. 'journalctl -u bwtest' names the GPU and the likely cause."

      # One run may be disturbed, so this waits for the next.
      - alert: BwtestCheckFails
        expr: >-
          (max by (instance, host) (bwtest_failed_checks) > 0
          or min by (instance, host) (bwtest_complete) == 0)
          unless on (instance, host) (pci:bwtest_faulty:max or bwtest_unseen_gpus > 0)
        for: 80m
        labels:
          severity: warning
        annotations:
          summary: "Two GPU checks in a row have failed on {{ $labels.host }}."
          description: "No GPU is known to be faulty. 'journalctl -u bwtest' gives the reason."

      - alert: BwtestMetricsStale
        expr: time() - max by (instance, host) (bwtest_run_timestamp_seconds) > 3 * 3600
        labels:
          severity: warning
        annotations:
          summary: "The GPU check of {{ $labels.host }} has not run for three hours."
          description: "Its metrics describe the past. See 'systemctl status bwtest.timer bwtest'."

      - alert: BwtestMetricsGone
        expr: >-
          max by (instance) (max_over_time(bwtest_run_timestamp_seconds[7d]))
          unless on (instance) bwtest_run_timestamp_seconds
          and on (instance) up == 1
        for: 80m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} no longer has metrics of the GPU check."
          description: "See 'systemctl status bwtest' and the directory that node_exporter reads."
