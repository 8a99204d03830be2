"""The fold that builds a task from its events. It only records."""

from collections.abc import Iterator

from graphcycle.rules import questions
from graphcycle.rules.board import format_1, labels
from graphcycle.rules.board.events import (
    Added,
    AnsweredOnTask,
    Edited,
    Expanded,
    Moved,
    PullRequestOpened,
    RunSeen,
    Screenshots,
    WorktreeMade,
)
from graphcycle.rules.board.format_1 import StoredFact
from graphcycle.rules.board.names import FINISHED, SET_ASIDE
from graphcycle.rules.board.state import Delivery, PastMove, Said, Task, duty, is_to_deliver, seen_from
from graphcycle.rules.events import Event, Topic, UnexpectedEvent, refuse_unknown
from graphcycle.rules.identity import HUMAN_NAME
from graphcycle.rules.labels import Label


def _begin(task_id: str, added: Added, at: float) -> Task:
    return Task(
        id=task_id,
        title=added["title"],
        text=added["text"] if "text" in added else "",
        priority=added["priority"] if "priority" in added else "normal",
        after=added["after"] if "after" in added else [],
        by=added["by"],
        source=added["source"] if "source" in added else None,
        issue=added["issue"] if "issue" in added else None,
        onto=added["onto"] if "onto" in added else None,
        column=added["column"] if "column" in added else "outstanding",
        back=None,
        history=[],
        notes=[],
        questions=[],
        run_questions=[],
        saved={},
        waits_for=[],
        brief=None,
        wording=0,
        failures=[],
        calls=[],
        run_costs={},
        branch=None,
        worktree=None,
        machine="",
        far=False,
        base=None,
        touched=[],
        carried=None,
        resolve=None,
        run=None,
        run_state=None,
        rework=[],
        given=0,
        met=0,
        commit=None,
        evidence=None,
        approved=None,
        pull_request=None,
        merged_locally=None,
        problem=None,
        tidied=None,
        created_at=at,
        updated_at=at,
        version=1,
        changed={},
    )


def _without_door(by: str) -> str:
    """What an answer sets off is signed with its door too: `human (form)`."""
    return by.partition(" ")[0]


def _moved(task: Task, move: Moved, at: float, machine: str) -> None:
    if move["to"] == task["column"]:
        return
    if move["to"] not in SET_ASIDE:
        task["back"] = None
    elif task["column"] not in SET_ASIDE:
        task["back"] = task["column"]
    if "approved" in move:
        task["approved"], task["problem"] = move["approved"], None
    elif move["to"] == "outstanding" or move["to"] == "ready":
        task["approved"] = None
    task["column"] = move["to"]
    task["history"].append(PastMove(to=move["to"], by=_without_door(move["by"]), at=at))
    if machine:
        task["history"][-1]["on"] = machine


def _add_rework(task: Task, text: str, by: str, at: float) -> None:
    task["rework"].append(Said(by=by, text=text, at=at))


def _edited(task: Task, edited: Edited, at: float) -> None:
    edit = edited["fields"]
    task.update({**task, **edit})
    if ("title" in edit or "text" in edit) and not task["branch"]:
        task["brief"], task["wording"] = None, task["wording"] + 1
    if "rework" in edited:
        asks = edited["rework"]
    else:
        asks = format_1.rework_of_edit(edit, task["branch"], task["run_state"])
    if asks:
        _add_rework(task, asks, HUMAN_NAME, at)


def _answered(task: Task, given: AnsweredOnTask, at: float) -> None:
    questions.apply(task["questions"], ("answered", given), task["id"], at)
    answered = questions.named(task["questions"], given["question"])
    if questions.guides(answered):
        task["wording"] += 1
    if "rework" in given:
        asks = given["rework"]
    else:
        asks = format_1.rework_of_answer(answered, task["branch"], task["run_state"])
    if asks:
        _add_rework(task, asks, HUMAN_NAME, at)


def _expanded(task: Task, expanded: Expanded) -> None:
    task["calls"].append(expanded["call"])
    if "failure" in expanded:
        task["failures"].append(expanded["failure"])
    else:
        task["brief"], task["failures"] = expanded["brief"], []


def _place(task: Task, made: WorktreeMade, machine: str) -> None:
    task["branch"], task["worktree"], task["base"] = made["branch"], made["worktree"], made["base"]
    task["machine"] = machine


def _run_seen(task: Task, seen: RunSeen) -> None:
    task["run"], task["run_state"], task["run_questions"] = seen["run"], seen["state"], seen["questions"]
    task["run_costs"][seen["run"]] = seen["cost"]
    if seen["state"] == "done":
        task["met"], task["commit"], task["problem"] = task["given"], seen["commit"], None


def _opened(task: Task, opened: PullRequestOpened) -> None:
    number, url, commit = opened["number"], opened["url"], opened["commit"]
    fresh = Delivery(number=number, url=url, commit=commit, state="open", met=task["met"], base=task["base"])
    task["pull_request"] = {**fresh, **opened}
    if "of" in opened and (approved := task["approved"]) and approved["commit"] == opened["of"]:
        task["commit"], task["approved"] = commit, {**approved, "commit": commit}


def _pull_request(task: Task) -> Delivery:
    if task["pull_request"] is None:
        raise UnexpectedEvent(f"{task['id']} has no pull request.")
    return task["pull_request"]


def _record(task: Task, fact: StoredFact, at: float, machine: str) -> None:
    match fact:
        case "added", _:
            raise UnexpectedEvent(f"{task['id']} has been added already.")
        case "edited", edited:
            _edited(task, edited, at)
            task["changed"]["edited"] = task["version"]
        case "moved", move:
            _moved(task, move, at, machine)
            task["changed"]["moved"] = task["version"]
        case "noted", note:
            task["notes"].append(Said(by=note["by"], text=note["text"], at=at))
        case "asked", raised:
            questions.apply(task["questions"], ("asked", raised), task["id"], at)
        case "answered", given:
            _answered(task, given, at)
        case "unasked", withdrawn:
            questions.apply(task["questions"], ("unasked", withdrawn), task["id"], at)
        case "saved", saved:
            task["saved"][saved["question"]] = saved
        case "reworked", rework:
            _add_rework(task, rework["asks"] or rework["text"], _without_door(rework["by"]), at)
        case "freed", freed:
            task["after"] = [id for id in task["after"] if id != freed["task"]]
        case "waits_changed", waits:
            task["waits_for"] = waits["waits_for"]
        case "expanded", expanded:
            _expanded(task, expanded)
        case "brief_retried", _:
            task["failures"] = []
        case "brief_skipped", _:
            task["brief"], task["failures"] = "", []
        case "worktree_made", made:
            _place(task, made, machine)
        case "taken_over", made:
            _place(task, made, machine)
            if task["run_state"] == "live":
                task["run_state"], task["run_questions"] = "cancelled", []
        case "run_lost", _:
            task["run"], task["run_state"], task["run_questions"] = None, None, []
        case "base_renamed", renamed:
            task["base"] = renamed["base"]
        case "restacked", restacked:
            task["base"] = restacked["base"]
        case "conflict_delegated", conflict:
            task["resolve"] = conflict["onto"]
        case "run_prepared", prepared:
            task["given"], task["touched"] = prepared["given"], prepared["touched"]
            task["carried"] = prepared["carried"]
        case "run_seen", seen:
            _run_seen(task, seen)
        case "screenshots_taken", screenshots:
            task["evidence"] = screenshots
        case "screenshots_waived", waived:
            task["evidence"] = Screenshots(tree=waived["tree"], no_ui="the human said so")
        case "pull_request_opened", opened:
            _opened(task, opened)
        case "pull_request_seen", carrier:
            _pull_request(task)["inside"] = carrier["inside"]
        case "pull_request_merged", merged:
            _pull_request(task).update({"merge_commit": merged["merge_commit"], "state": "merged"})
        case "pull_request_closed", _:
            _pull_request(task)["state"] = "closed"
        case "merged_locally", local:
            task["commit"], task["merged_locally"] = local["commit"], local["merge_commit"]
        case "changes_requested", review:
            if "fields" in review:
                _pull_request(task)["reviews"] = review["fields"]["reviews"]
            # Anyone can call themselves "human" there.
            _add_rework(task, review["text"], f"{review['by']} on the code host", at)
        case "delivery_failed", failed:
            task["problem"] = failed["why"]
        case "tidied", tidied:
            task["tidied"] = tidied["outcome"]
        case "recorded", patch:
            task.update({**task, **patch["fields"]})
        case _:
            refuse_unknown(fact)


def apply(task: Task | None, event: Event[StoredFact]) -> Task:
    fact = event.fact
    if task is None:
        if fact[0] != "added":
            raise UnexpectedEvent(f"A task cannot begin with {event.kind!r}.")
        return _begin(event.key, fact[1], event.at)
    task["updated_at"], task["version"] = event.at, task["version"] + 1
    _record(task, fact, event.at, event.machine)
    return task


def _labels(task: Task) -> Iterator[Label]:
    yield labels.column(task["column"])
    yield from map(labels.after, task["after"])
    if task["branch"]:
        yield from (labels.branch(task["branch"]), labels.worktree(str(task["worktree"])).on(task["machine"]))
    if task["source"]:
        yield labels.deferred_from(task["source"])
    if task["issue"]:
        yield labels.issue(task["issue"])
    due = duty(task)
    if due == "expand" or due == "code":
        yield labels.queued("rework" if task["branch"] else "new", task["priority"])
    elif due == "tidy":
        yield labels.to_tidy().on(task["machine"])
    elif due:
        yield labels.due(due)
    if task["column"] in FINISHED and task["base"] and task["base"]["task"]:
        yield labels.stacked()
    if is_to_deliver(task):
        yield labels.undelivered()
    if task["pull_request"] and task["pull_request"]["state"] == "open" and not task["merged_locally"]:
        yield labels.open_pull_request()
    yield from {labels.asks(question["cause"]) for question in questions.still_open(task["questions"])}


TASK = Topic("task", apply, _labels, seen_from=seen_from)
