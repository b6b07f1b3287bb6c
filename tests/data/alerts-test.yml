# For "promtool test rules".
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a faulty card stays so while it is in use, and not after it has passed
    interval: 1m
    input_series:
      - series: bwtest_health{instance="i", host="a", pci="p", device="cuda:0", state="faulty"}
        values: 0x9 1x9 0x39
      - series: bwtest_health{instance="i", host="a", pci="p", device="opencl:0", state="faulty"}
        values: 0x9 1x9 0x39
      - series: bwtest_spared{instance="i", host="a", pci="p", device="cuda:0"}
        values: 1x9 0x9 1x19 0x9 1x9
    alert_rule_test:
      - {eval_time: 5m, alertname: BwtestCardFaulty}
      - eval_time: 15m
        alertname: BwtestCardFaulty
        exp_alerts: &faulty
          - exp_labels: {severity: critical, instance: i, host: a, pci: p}
            exp_annotations:
              summary: The GPU at p of a or its link is faulty.
              description: Drain the node. 'journalctl -u bwtest' gives the cause and what to try.
      - {eval_time: 35m, alertname: BwtestCardFaulty, exp_alerts: *faulty}
      - {eval_time: 45m, alertname: BwtestCardFaulty}
      - {eval_time: 55m, alertname: BwtestCardFaulty}

  - name: a missing card is told once, and another failure only when it comes twice
    interval: 1m
    input_series:
      - {series: 'bwtest_unseen_gpus{instance="i", host="a"}', values: 1x200}
      - {series: 'bwtest_failed_checks{instance="i", host="a"}', values: 1x200}
      - {series: 'bwtest_unseen_gpus{instance="j", host="b"}', values: 0x200}
      - {series: 'bwtest_failed_checks{instance="j", host="b"}', values: 1x200}
      - {series: 'bwtest_complete{instance="k", host="c"}', values: 0x65 1x135}
    alert_rule_test:
      - eval_time: 1m
        alertname: BwtestCardMissing
        exp_alerts:
          - exp_labels: {severity: critical, instance: i, host: a}
            exp_annotations:
              summary: a has a GPU that its driver does not show.
              description: Drain the node. 'journalctl -u bwtest' names the GPU and the likely cause.
      - {eval_time: 60m, alertname: BwtestCheckFails}
      - eval_time: 90m
        alertname: BwtestCheckFails
        exp_alerts:
          - exp_labels: {severity: warning, instance: j, host: b}
            exp_annotations:
              summary: Two GPU checks in a row have failed on b.
              description: No GPU is known to be faulty. 'journalctl -u bwtest' gives the reason.

  - name: metrics that have stopped or gone, beside fresh ones and a node that is down
    interval: 1m
    input_series:
      - {series: 'bwtest_run_timestamp_seconds{instance="i", host="a"}', values: 0x200}
      - {series: 'bwtest_run_timestamp_seconds{instance="j", host="b"}', values: 0+60x200}
      - {series: 'bwtest_run_timestamp_seconds{instance="k", host="c"}', values: 0x10 stale}
      - {series: 'bwtest_run_timestamp_seconds{instance="l", host="d"}', values: 0x10 stale}
      - {series: 'up{instance="j"}', values: 1x200}
      - {series: 'up{instance="k"}', values: 1x200}
      - {series: 'up{instance="l"}', values: 0x200}
    alert_rule_test:
      - {eval_time: 170m, alertname: BwtestMetricsStale}
      - eval_time: 190m
        alertname: BwtestMetricsStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: i, host: a}
            exp_annotations:
              summary: The GPU check of a has not run for three hours.
              description: Its metrics describe the past. See 'systemctl status bwtest.timer bwtest'.
      - eval_time: 190m
        alertname: BwtestMetricsGone
        exp_alerts:
          - exp_labels: {severity: warning, instance: k}
            exp_annotations:
              summary: k no longer has metrics of the GPU check.
              description: See 'systemctl status bwtest' and the directory that node_exporter reads.
