# Run with `promtool test rules dashboards/alerts.test.yml`.
rule_files: [alerts.yml]

tests:
  - name: a lock waiter is stuck; an idle receiver, a long job and a slow lock are not
    interval: 1m
    input_series:
      - series: 'spinpark_oldest_wait_seconds{instance="stuck", site="a.rs:1", kind="mutex_lock"}'
        values: 0+60x10
      - series: 'spinpark_oldest_wait_seconds{instance="idle", site="a.rs:1", kind="channel_recv"}'
        values: 0+60x10
      - series: 'spinpark_oldest_wait_seconds{instance="job", site="a.rs:1", kind="pool_join"}'
        values: 0+60x10
      - series: 'spinpark_oldest_wait_seconds{instance="slow", site="a.rs:1", kind="mutex_lock"}'
        values: 2x10
    alert_rule_test:
      - { alertname: SpinparkStuckWaiter, eval_time: 1m, exp_alerts: [] }
      - alertname: SpinparkStuckWaiter
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: stuck, site: "a.rs:1", kind: mutex_lock }
            exp_annotations:
              summary: stuck is stuck waiting for a lock at a.rs:1
              action: >-
                Take a thread dump, then restart the instance. Look for a deadlock, or for a guard
                of that lock held over I/O or an await.

  - name: waste counts against the quota if there is one, and useful spin never counts
    interval: 1m
    input_series:
      - series: 'spinpark_spin_seconds_total{instance="limited", site="a.rs:1", kind="mutex_lock", outcome="parked"}'
        values: 0+6x30
      - series: 'spinpark_usable_cpus{instance="limited"}'
        values: 16x30
      - series: 'spinpark_cpu_quota_cores{instance="limited"}'
        values: 1x30
      - series: 'spinpark_spin_seconds_total{instance="small", site="a.rs:1", kind="mutex_lock", outcome="timed_out"}'
        values: 0+12x30
      - series: 'spinpark_usable_cpus{instance="small"}'
        values: 2x30
      - series: 'spinpark_spin_seconds_total{instance="large", site="a.rs:1", kind="mutex_lock", outcome="parked"}'
        values: 0+6x30
      - series: 'spinpark_spin_seconds_total{instance="large", site="a.rs:1", kind="mutex_lock", outcome="spun"}'
        values: 0+600x30
      - series: 'spinpark_usable_cpus{instance="large"}'
        values: 16x30
      - series: 'spinpark_cpu_quota_cores{instance="large"}'
        values: 0x30
    alert_rule_test:
      - { alertname: SpinparkWastedSpin, eval_time: 9m, exp_alerts: [] }
      - alertname: SpinparkWastedSpin
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: limited }
            exp_annotations:
              summary: limited wastes 10% of its CPU on spins that fail
              action: &wastedspin >-
                Find the site with `spinpark top`. Remove its pin or its latency mode, or lower
                limits.max_spin.
          - exp_labels: { severity: warning, instance: small }
            exp_annotations:
              summary: small wastes 10% of its CPU on spins that fail
              action: *wastedspin

  - name: throttling and spinning must come together
    interval: 1m
    input_series:
      - series: 'spinpark_throttled_seconds_total{instance="both"}'
        values: 0+6x30
      - series: 'spinpark_spin_seconds_total{instance="both", site="a.rs:1", kind="mutex_lock", outcome="spun"}'
        values: 0+6x30
      - series: 'spinpark_throttled_seconds_total{instance="suspended"}'
        values: 0+6x30
      - series: 'spinpark_spin_seconds_total{instance="suspended", site="a.rs:1", kind="mutex_lock", outcome="spun"}'
        values: 50x30
      - series: 'spinpark_suspended{instance="both", reason="throttled"}'
        values: 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1
      - series: 'spinpark_throttled_seconds_total{instance="frugal"}'
        values: 0+6x30
      - series: 'spinpark_spin_seconds_total{instance="frugal", site="a.rs:1", kind="channel_recv", outcome="spun"}'
        values: 0+6x30
      - series: 'spinpark_suspended{instance="frugal", reason="throttled"}'
        values: 1x30
      - series: 'spinpark_throttled_seconds_total{instance="free"}'
        values: 0x30
      - series: 'spinpark_spin_seconds_total{instance="free", site="a.rs:1", kind="mutex_lock", outcome="spun"}'
        values: 0+6x30
    alert_rule_test:
      - { alertname: SpinparkThrottledWhileSpinning, eval_time: 9m, exp_alerts: [] }
      - alertname: SpinparkThrottledWhileSpinning
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: both }
            exp_annotations:
              summary: both spins while its CPU quota throttles it
              action: >-
                The throttling comes in bursts, and spinning resumes between them. Raise the CPU
                limit, or set mode = "off".

  - name: a config that stays rejected, but not one that is fixed at once
    interval: 1m
    input_series:
      - series: 'spinpark_config_valid{instance="broken"}'
        values: 1 1 0x10
      - series: 'spinpark_config_valid{instance="fixed"}'
        values: 1 1 0 1x10
    alert_rule_test:
      - { alertname: SpinparkConfigRejected, eval_time: 3m, exp_alerts: [] }
      - alertname: SpinparkConfigRejected
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: broken }
            exp_annotations:
              summary: broken has rejected its spinpark config
              action: >-
                Run `spinpark config check` on the file and fix the line that it names. The last valid
                settings are in force, but the tuner would not start after a restart.

  - name: a tuner that hangs or is dropped, but not a restart or a target that is down
    interval: 1m
    input_series:
      - series: 'spinpark_tuner_ticks_total{instance="hung"}'
        values: 0+600x5 3000x25
      - series: 'spinpark_tuner_ticks_total{instance="dropped"}'
        values: 0+600x5 stale
      - series: 'up{instance="dropped"}'
        values: 1x30
      - series: 'spinpark_tuner_ticks_total{instance="restarted"}'
        values: 0+600x15 0+600x15
      - series: 'up{instance="restarted"}'
        values: 1x30
      - series: 'spinpark_tuner_ticks_total{instance="down"}'
        values: 0+600x5 stale
      - series: 'up{instance="down"}'
        values: 1x5 0x25
    alert_rule_test:
      - { alertname: SpinparkTunerDead, eval_time: 9m, exp_alerts: [] }
      - alertname: SpinparkTunerDead
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: hung }
            exp_annotations:
              summary: The spinpark tuner of hung has stopped
              action: &tunerdead >-
                Waits still work, but budgets are frozen and config edits are ignored. Check that the
                service keeps its Tuner value alive, read its log, and restart it.
          - exp_labels: { severity: warning, instance: dropped }
            exp_annotations:
              summary: The spinpark tuner of dropped has stopped
              action: *tunerdead
