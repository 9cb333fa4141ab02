# Prometheus alert rules for overtree. List this file under `rule_files`.
# The thresholds suit a service whose calls take up to a few seconds. Copy the file, and change them to suit yours.
# A rule over a window of 5m stays true for that long after the trouble ends, so its `for` of 15m asks for 10m of trouble.
groups:
  - name: overtree
    rules:
      # Any target that has given overtree's metrics in the last day counts, whatever its job is called.
      - alert: OvertreeUnreachable
        expr: up == 0 and on (job, instance) max_over_time(overtree_uptime_seconds[1d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The monitor at {{ $labels.instance }} cannot be scraped.
          description: The process has ended, its event loop is blocked, or the token is wrong.

      # A supervisor is also down while it drains, so this waits for longer than a shutdown takes.
      - alert: OvertreeDown
        expr: overtree_status{status="down"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Supervisor {{ $labels.supervisor }} at {{ $labels.instance }} has stopped, or cannot finish stopping.
          description: It takes no calls. "overtree health" gives the reason.

      - alert: OvertreeDegraded
        expr: overtree_status{status="degraded"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Supervisor {{ $labels.supervisor }} at {{ $labels.instance }} is degraded.
          description: A child, a pool or a breaker is in trouble. "overtree health" gives the reasons.

      - alert: OvertreeWarnings
        expr: overtree_warnings > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: Supervisor {{ $labels.supervisor }} at {{ $labels.instance }} has warnings.
          description: They leave its status as it is. "overtree health" lists them.

      # Cancelled and rejected calls count on neither side. The last clause keeps a quiet task's odd failure out.
      - alert: OvertreeTaskFailing
        expr: |
          sum by (job, supervisor, task) (rate(overtree_tasks_total{status=~"error|timeout|crashed"}[5m]))
            / sum by (job, supervisor, task) (rate(overtree_tasks_total{status=~"ok|error|timeout|crashed"}[5m]))
            > 0.05
          and sum by (job, supervisor, task) (increase(overtree_tasks_total{status=~"error|timeout|crashed"}[5m])) >= 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of the calls of task {{ $labels.task }} in {{ $labels.supervisor }} fail.'
          description: The causes are in "overtree health", and their stacks in the monitor's /failures.

      - alert: OvertreeCallsRejected
        expr: sum by (job, supervisor, task) (rate(overtree_tasks_total{status="rejected"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Calls of task {{ $labels.task }} in {{ $labels.supervisor }} keep being rejected.
          description: Its queue is full or its breaker is open, for instance. "overtree health" gives the cause.

      # The threshold is exact if it is the limit of a bucket, as 1, 2.5, 10 and 60 are.
      - alert: OvertreeTaskWaitingLong
        expr: |
          histogram_quantile(0.95, sum by (job, supervisor, task, le) (rate(overtree_task_wait_duration_seconds_bucket[5m]))) > 2.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: One call in 20 of task {{ $labels.task }} in {{ $labels.supervisor }} waits {{ $value | humanizeDuration }} or more to start.
          description: Its pool is too small, or its workers are held up. "overtree stack" shows what they are doing.

      # A start shows as one more running call, or as an attempt that has ended. The wait histogram cannot tell, as calls
      # that never start may be in it. The last clause is for the tasks that have no histogram of their own.
      - alert: OvertreeTaskStalled
        expr: |
          overtree_tasks_queued > 0
          unless delta(overtree_tasks_running[2m]) > 0
          unless increase(overtree_task_run_duration_seconds_count[2m]) > 0
          unless on (job, instance, supervisor, task) increase(overtree_tasks_total{status=~"ok|error|crashed"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Task {{ $labels.task }} at {{ $labels.instance }} has {{ $value | humanize }} queued, and no call starts.
          description: Its workers hang or cannot start, or its limit is taken up. "overtree stack" shows what they are doing.

      - alert: OvertreeQueueGrowing
        expr: overtree_pool_queued > 100 and deriv(overtree_pool_queued[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The queue of pool {{ $labels.pool }} at {{ $labels.instance }} has grown to {{ $value | humanize }} attempts.
          description: Calls arrive faster than they end. "overtree profile" shows where a worker's time goes.

      # `increase` extrapolates, so five restarts come to a little over 5.
      - alert: OvertreeWorkersRestarting
        expr: increase(overtree_pool_restarts_total[10m]) >= 6
        labels:
          severity: warning
        annotations:
          summary: Workers of pool {{ $labels.pool }} at {{ $labels.instance }} keep crashing or being killed.
          description: A task crashes them, or does not stop at its timeout. "overtree health" names it.

      - alert: OvertreeChildRestarting
        expr: increase(overtree_child_restarts_total[10m]) >= 6
        labels:
          severity: warning
        annotations:
          summary: Child {{ $labels.child }} at {{ $labels.instance }} keeps restarting.
          description: It or a sibling keeps crashing. "overtree health" gives the latest crash of each child.

      - alert: OvertreeWorkerStuck
        expr: overtree_pool_workers{state="stuck"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} at {{ $labels.instance }} has a thread that cannot be killed.
          description: It is in a native call, and the process cannot exit until that returns. Run the task in a process.

      # A breaker is half-open for a moment at each trial, which must not start the wait again. One that has closed
      # has no series, so the second clause ends the wait at once.
      - alert: OvertreeBreakerOpen
        expr: max_over_time(overtree_breakers{state="open"}[2m]) > 0 and ignoring (state) overtree_breakers
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The breaker of task {{ $labels.task }} at {{ $labels.instance }} stays open.
          description: Its calls are rejected, as its trial calls still fail. "overtree health" gives the cause.

      # Hosts that share a journal report the same totals, so these two take the max and not the sum. Each host is
      # compared with its own past, so that one which starts beside old failures is quiet.
      - alert: OvertreeRunsFailed
        expr: |
          max by (job, supervisor) (overtree_runs{status="failed"} - min_over_time(overtree_runs{status="failed"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: The failed runs of {{ $labels.supervisor }} have risen by {{ $value | humanize }} in 15 minutes.
          description: A failed run stays failed until it is retried. sup.runs.list() gives the error of each.

      # A run that sleeps or waits for a signal is "waiting", and may be for days.
      - alert: OvertreeRunsQueued
        expr: |
          max by (job, supervisor) (overtree_runs{status="queued"} > 0 and delta(overtree_runs{status="queued"}[5m]) >= 0)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The queue of runs of {{ $labels.supervisor }} holds {{ $value | humanize }}, and is not shrinking.
          description: Every host is at its journal's "concurrency", or none has their task. "overtree health" warns of the second.
