"""What Prometheus sees. No label names a server or a member, so none can hold text or grow with the load."""

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

MESSAGES = Counter("parley_messages", "Messages and edits, by outcome: judged, shed or failed.", ["outcome"])
JUDGE_SECONDS = Histogram("parley_judge_seconds", "From a message's arrival to its verdict.", buckets=SECONDS)
ACTIONS = Counter("parley_actions", "Attempts at actions, by outcome: done, retried or failed.", ["kind", "outcome"])
ACTION_SECONDS = Histogram("parley_action_seconds", "From an action's being due to done.", ["kind"], buckets=SECONDS)
WAITING = Gauge("parley_messages_waiting", "Messages yet to be judged.")
PENDING = Gauge("parley_actions_pending", "Actions that are recorded and not yet done.")
JOBS = Counter("parley_jobs", "Finished runs of each scheduled job.", ["job"])
SERVERS = Gauge("parley_servers", "Servers on this process's shards.")
HEALTHY = Gauge("parley_healthy", "1 while this part of the health check passes.", ["check"])

for _outcome in ("judged", "shed", "failed"):  # An alert on a rate misses a series that starts above zero.
    MESSAGES.labels(_outcome)
