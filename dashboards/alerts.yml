# Prometheus alert rules for services that link spinpark. Load them with `rule_files`.
groups:
  - name: spinpark
    rules:
      - alert: SpinparkStuckWaiter
        # Locks only: a receiver or a condition variable may be idle for days.
        expr: |
          spinpark_oldest_wait_seconds{kind=~"mutex_lock|rwlock_read|rwlock_write|rwlock_upgrade|spinlock_lock|once_wait|async_mutex_lock|async_rwlock_read|async_rwlock_write|async_semaphore_acquire"} > 10
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is stuck waiting for a lock at {{ $labels.site }}"
          action: >-
            Take a thread dump, then restart the instance. Look for a deadlock, or for a guard
            of that lock held over I/O or an await.

      - alert: SpinparkWastedSpin
        # As a share of the CPU that the process may use: its quota or its CPUs, whichever is less.
        expr: |
          sum without (site, kind, outcome) (rate(spinpark_spin_seconds_total{outcome!="spun"}[5m]))
            / ((0 < spinpark_cpu_quota_cores < spinpark_usable_cpus) or spinpark_usable_cpus)
            > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} wastes {{ $value | humanizePercentage }} of its CPU on spins that fail"
          action: >-
            Find the site with `spinpark top`. Remove its pin or its latency mode, or lower
            limits.max_spin.

      - alert: SpinparkThrottledWhileSpinning
        expr: |
          rate(spinpark_throttled_seconds_total[5m]) > 0.01
            and sum without (site, kind, outcome) (rate(spinpark_spin_seconds_total[5m])) > 0.01
            unless ignoring (reason) min_over_time(spinpark_suspended{reason="throttled"}[5m]) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} spins while its CPU quota throttles it"
          action: >-
            The throttling comes in bursts, and spinning resumes between them. Raise the CPU
            limit, or set mode = "off".

      - alert: SpinparkConfigRejected
        expr: spinpark_config_valid == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has rejected its spinpark config"
          action: >-
            Run `spinpark config check` on the file and fix the line that it names. The last valid
            settings are in force, but the tuner would not start after a restart.

      - alert: SpinparkTunerDead
        # The tuner has stopped ticking, or its metrics have left a target that still answers.
        expr: |
          rate(spinpark_tuner_ticks_total[5m]) == 0
            or ((count_over_time(spinpark_tuner_ticks_total[30m]) unless spinpark_tuner_ticks_total) and up == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The spinpark tuner of {{ $labels.instance }} has stopped"
          action: >-
            Waits still work, but budgets are frozen and config edits are ignored. Check that the
            service keeps its Tuner value alive, read its log, and restart it.
