"""Drives the state machine by hand, with a clock that the test turns."""

from pairun.config.settings import Settings
from pairun.job.model import Job, Role
from pairun.supervisor import events as ev
from pairun.supervisor.machine import Machine


def make_job(workers=2, ps=1, evaluator=0, **fields):
    counts = {"ps": ps, "worker": workers, "evaluator": evaluator}
    cluster = {name: Role(count, 100, 0, 1000) for name, count in counts.items() if count}
    return Job("tensorflow", None, "job", "main.py", cluster, False, **fields)


class Driver:
    """Each task has a host of its own. Stops are obeyed at once unless `obedient` is turned off."""

    def __init__(self, *, settings=None, ready=True, gpus=False, replaced=False, **fields):
        job = make_job(**fields)
        self.hosts = [task.name for task in job.tasks]
        self.now = 0.0
        self.obedient = True
        self.actions = []
        chosen = Settings("", "", "")._replace(**settings or {})
        self.machine = Machine(job, chosen, [[name] for name in self.hosts], 0, hosts_are_replaced=replaced)
        if ready:
            self.send(*(ev.HostReady(host, [name] * gpus) for host, name in enumerate(self.hosts)))

    def send(self, *events):
        for event in events:
            self.machine.observe(event, self.now)
        actions = self.machine.decide(self.now)
        self.actions += actions
        for action in actions:
            if isinstance(action, ev.Stop) and self.obedient:
                self.exit(action.task, -15)

    def attempt(self, task):
        return self.machine.tasks[task].attempt.number

    def exit(self, task, code=0, peak=None, **gone):
        attempt = self.attempt(task)
        self.send(ev.Exited(task, attempt, code, peak), ev.Gone(task, attempt, [{"of": f"{task}.{attempt}"}], **gone))

    def report(self, task, kind, **details):
        self.now += 0.01
        self.send(ev.Reported(task, self.attempt(task), {"kind": kind, **details}))

    def pass_time(self, seconds, **activities):
        """Keywords are tasks, with an underscore for the dash."""
        self.now += seconds
        tasks = {name.replace("_", "-"): activity for name, activity in activities.items()}
        self.send(*(ev.Sampled(task, self.attempt(task), activity) for task, activity in tasks.items()))

    def of_kind(self, kind):
        return [action for action in self.actions if isinstance(action, kind)]

    @property
    def attempts(self):
        return [task.attempt.number for task in self.machine.tasks.values()]

    @property
    def ending(self):
        failure = self.machine.failure
        result = self.machine.result if self.machine.phase in ("committing", "ended") else None
        return (result, failure.reason, failure.task) if failure else result
