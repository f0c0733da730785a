package move

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubemoor/kubemoor/arch/steering"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

const (
	// maxStrays is how many replacements may miss the target, as when the webhook is down, before a move stops.
	maxStrays = 2
	// stampError covers the fraction of a second that a timestamp drops, and the error in reading the cluster's clock.
	stampError = 2 * time.Second
)

// begin starts a move away from [Home].
func (t turn) begin() workloadAction {
	to := t.goal.To
	if hold := t.hold(); hold != nil && hold.On != to {
		return t.leave(Stopped, objection{IsHeld, fmt.Sprintf("it is held on %s: %s", hold.On, hold.Reason)})
	}
	if action, exists := t.seeToBinaries(); exists {
		return action
	}
	if t.isKeptAtShare() {
		return t.leave(Canary, objection{Complete, t.describeShare()})
	}
	away := t.w.awayFrom(t.destination())
	if len(away) == 0 && len(t.w.Pods) > 0 && t.w.healthy() && t.goal.Percent == 0 {
		return t.arriveWithoutMoving()
	}
	why := t.whyNotBegin()
	if t.w.mayOutwait(why) && t.since(t.goal.Began) < budgetPatience {
		return t.wait(why)
	}
	if why.exists() {
		return t.leave(Stopped, why)
	}
	if t.goal.WindowIsClosed {
		return t.leave(Stopped, windowClosed)
	}
	if len(away) == 0 {
		return t.leave(Stopped, objection{NodeDown, "it is not known which architecture its pods' nodes have"})
	}
	m := t.newMove(t.destination(), away)
	m.Percent = t.goal.Percent
	m.Proven = t.trims() // Home needs no proof
	m.Images = imagesOf(t.w, t.w.Pods)
	if NodeCount(t.w.Pods) > 1 {
		m.Apart = t.w.Selector
	}
	r := t.Record
	r.Hold = nil // whose images have changed
	r.Move = &m
	isGrowing := r.Share != nil && r.Share.Percent < m.Percent // the larger share has yet to be earned
	if m.Percent > 0 && !isGrowing {
		r.Share = &steering.Share{To: to, Percent: m.Percent}
	}
	return workloadAction{Verb: doSave, Record: r}
}

// arriveWithoutMoving also ends the share of a canary whose pods have all been drawn to the target.
func (t turn) arriveWithoutMoving() workloadAction {
	action := t.leave(Arrived, objection{Complete, "all of its pods are on " + t.goal.To})
	if t.Record.Share != nil {
		action.Verb = doFinish
		action.Record = t.Record
		action.Record.Share = nil
		action.Record.Result = new(action.Result)
	}
	return action
}

var windowClosed = objection{WindowClosed, "evictions are not allowed at this time"}

// beginWayBack holds the workload, whether or not its pods can be taken back.
func (t turn) beginWayBack() workloadAction {
	r := t.Record
	r.Hold = t.holdForWayBack()
	r.Share = nil
	away := t.w.awayFrom(Home)
	if len(away) == 0 {
		return workloadAction{Verb: doFinish, Record: r, Result: t.result(OnHold, objection{Asked, "its new pods stay on " + Home})}
	}
	r.Move = new(t.newMove(Home, away))
	return workloadAction{Verb: doSave, Record: r}
}

// holdForWayBack lasts until it is released, and keeps an earlier hold's reason.
func (t turn) holdForWayBack() *steering.Hold {
	hold := &steering.Hold{On: Home, Reason: "it was moved back", Since: t.Now, Volumes: t.goal.Allow.Volumes}
	if old := t.Record.Hold; old != nil && old.On == Home {
		hold.Reason = old.Reason
	}
	return hold
}

func (t turn) newMove(to string, away []Pod) steering.Move {
	return steering.Move{
		To: to, Asked: t.goal.To, From: cmp.Or(away[0].Platform.Architecture, Home),
		By: t.goal.By, Renewed: t.Now, Since: t.Now.Add(-stampError), Stepped: t.Now,
		Revision: t.w.Revision, Replicas: t.w.Replicas, Allow: t.goal.Allow, Limit: len(away) + maxStrays,
		StartsFirst: t.goal.StartsFirst,
	}
}

func (w Workload) awayFrom(architecture string) []Pod {
	return filter(w.Pods, func(p Pod) bool { return p.isAwayFrom(architecture) })
}

// whyNotBegin has all that speaks against a move away from [Home], as far as that shows without a trial.
func (t turn) whyNotBegin() objection {
	switch {
	case !t.w.Replaceable():
		return whyNotReplaceable(t.w.Ref)
	case len(t.w.Pods) == 0:
		return objection{NoPods, "it has no pods"}
	}
	why := cmp.Or(t.whyNoShare(), t.whyAnyStays(t.destination()))
	switch {
	case why.exists():
		return why
	case t.w.RollingOut:
		return objection{RollingOut, "it is rolling out"}
	case !t.w.healthy():
		return objection{Unhealthy, "it is unhealthy: not all of its replicas are Ready"}
	case slices.ContainsFunc(t.w.on(t.goal.To), func(p Pod) bool { return p.hasCrashedLately(t.Now) }):
		return objection{Unhealthy, "it is unhealthy: one of its pods has crashed on " + t.goal.To + " in the last ten minutes"}
	}
	return objection{}
}

// whyAnyStays gives the objection to replacing the first pod that has one, of those that are not on the architecture.
func (t turn) whyAnyStays(architecture string) objection {
	for _, pod := range t.w.awayFrom(architecture) {
		if why := t.whyStays(pod, t.goal.Allow, t.w.canStartFirst(pod)); why.exists() {
			return why
		}
	}
	return objection{}
}

// whyStays says why a pod may not be replaced.
func (t turn) whyStays(pod Pod, allow steering.Allowances, startsFirst bool) objection {
	emptyDir := t.w.temporaryData(pod)
	switch {
	case !t.w.Replaceable():
		return whyNotReplaceable(t.w.Ref)
	case t.w.wouldBeUpgraded(pod):
		return objection{UpgradeStaged, "it updates OnDelete, and pod " + pod.Name + " would come back at another revision"}
	case !pod.hasNode():
		return objection{}
	case t.w.hasPersistentData(pod) && !allow.Volumes && !t.Rule.MovesVolumes:
		return objection{HasVolumes, "its pods have claims or host paths"}
	case emptyDir != "" && !t.hasNeverWorked(pod) && !allow.Volumes && !allow.EmptyDirs:
		return objection{HasEmptyDir, "its pods would lose what is in their volume " + emptyDir}
	case pod.Protected() && !allow.Protected:
		return objection{DoNotDisrupt, "its pods are marked as not to be disrupted"}
	case !pod.Ready():
		return objection{}
	case !startsFirst && t.w.Replicas < 2 && !allow.SingleReplicas:
		return objection{SingleReplica, "it has a single replica, which cannot be replaced before it stops"}
	}
	return t.w.budgetObjection(pod, startsFirst)
}

func whyNotReplaceable(ref Ref) objection {
	switch {
	case ref.Is("Pod"):
		return objection{NotReplaceable, "it is a bare pod, which nothing would make again"}
	case ref.Is("Job", "CronJob"):
		return objection{NotReplaceable, "it is a " + ref.Kind + ", whose work would be lost"}
	case ref.Is("DaemonSet"):
		return objection{NotReplaceable, "it is a DaemonSet, which follows the nodes"}
	}
	return objection{NotReplaceable, "it is not known how a " + ref.FullKind() + " replaces its pods"}
}

// whyNoWayBack says why the pod could not be sent back to an architecture.
func (t turn) whyNoWayBack(pod Pod, architecture string) objection {
	spec := pod.AuthorsSpec()
	why := steering.Obstacle(t.Rule, architecture)
	switch {
	case !t.Decision.Allows(linux(architecture)):
		why = "its images do not support it"
	case !affinity.Admits(&spec, linux(architecture)):
		why = "its own node selector or affinity rules it out"
	case why == "":
		return objection{}
	}
	return objection{WayBackClosed, fmt.Sprintf("it could not go back to %s: %s", architecture, why)}
}
