package move

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

const (
	// unschedulablePatience is how long a replacement may wait for a node when no autoscaler will add one.
	unschedulablePatience = 30 * time.Second
	// creationPatience is ample for a ReplicaSet to make a pod.
	creationPatience = 10 * time.Second
)

// advance takes a move that has no trouble one step further.
func (j journey) advance() workloadAction {
	toGo := j.toGo()
	isBack := func(p Pod) bool { return p.isOn(j.m.To) }
	hasSettled := func(p Pod) bool { return p.isOn(j.m.To) && j.isReplacement(p) && j.isAvailable(p) }
	if at := slices.IndexFunc(j.w.Detached, isBack); at >= 0 { // the move has turned back, and this pod never left
		return j.reattach(j.w.Detached[at])
	}
	isUnjudged := j.compares() && j.m.Judging.Passed == 0
	if !j.m.Proven && j.m.Failure == nil && !isUnjudged && slices.ContainsFunc(j.w.Pods, hasSettled) {
		j.m.Proven = true
		action := j.step()
		action.Result = j.result(Moving, objection{Proven, "a replacement works on " + j.m.To})
		return action
	}
	if action, exists := j.seeToUnscheduled(); exists {
		return action
	}
	if action, exists := j.seeToComparison(); exists {
		return action
	}
	if action, exists := j.seeToDetached(); exists {
		return action
	}
	if j.goesBack() && j.Record.Hold.Unproven != nil {
		return j.sendOneHome(toGo)
	}
	if j.isAtGate() {
		return j.waitForPods()
	}
	if len(toGo) > 0 {
		return j.replaceOneOf(toGo)
	}
	if len(j.w.Detached) == 0 && (j.available() >= j.w.Replicas || !j.w.Replaceable()) {
		return j.complete()
	}
	return j.waitForPods()
}

// sendOneHome replaces one pod that is down, so that an unproven hold can be judged.
func (j journey) sendOneHome(toGo []Pod) workloadAction {
	isOnItsWay := len(j.sentHome()) > 0 || j.m.Replaced > 0 && len(j.w.Pods) < j.w.Replicas
	down := filter(toGo, func(p Pod) bool { return !p.Ready() })
	if j.w.Replaceable() && (isOnItsWay || len(down) == 0) {
		return j.waitUpTo(2*j.goal.Timeout, objection{Unhealthy, "no pod has shown whether it works on " + j.m.To})
	}
	if len(down) == 0 {
		return j.end(whyNotReplaceable(j.w.Ref))
	}
	return j.replaceOneOf(down)
}

// toGo gives the pods that the move has still to replace, in their order.
func (j journey) toGo() []Pod {
	if j.hasSentAll {
		return nil
	}
	away := j.w.awayFrom(j.m.To)
	if j.m.Failure != nil { // pods of other images have not failed, and are not held
		away = filter(away, func(p Pod) bool { return covers(j.Record.Hold, p) })
	}
	return inLeavingOrder(away)
}

// isAvailable reports whether the workload can rely on the pod. The first replacement and the last must have settled too.
func (j journey) isAvailable(p Pod) bool {
	needed := j.w.MinReady
	isFirstOrLast := !j.m.Proven || j.hasSentAll
	if j.m.Failure == nil && p.isOn(j.m.To) && j.isReplacement(p) && isFirstOrLast {
		needed += j.goal.Settle
	}
	isShaky := !j.goesBack() && p.isOn(j.m.To) && p.hasCrashedLately(j.Now)
	return p.readyFor(needed, j.Now) && !p.isDisrupted() && !isShaky
}

func (j journey) available() int { return len(filter(j.w.Pods, j.isAvailable)) }

// seeToUnscheduled ends the move if a replacement has waited too long for a node. It gets the whole timeout if one may be on its way.
func (j journey) seeToUnscheduled() (action workloadAction, exists bool) {
	for _, pod := range j.w.Pods {
		waited := j.since(pod.CreationTimestamp.Time)
		isPatient := j.goal.Autoscaled || j.m.Growing || waited < unschedulablePatience
		isWaiting := !pod.hasNode() && !pod.isAwayFrom(j.m.To) && j.isReplacement(pod)
		if !isWaiting || isPatient && waited < j.goal.Timeout {
			continue
		}
		if waited < j.goal.Timeout {
			trial, ask := j.trialOf(pod, j.m.To)
			if trial == nil {
				return ask, true
			}
			j.m.Growing = trial.Room[j.m.To] >= roomIfGrown
			if j.m.Growing {
				return j.save(), true
			}
		}
		why := cmp.Or(pod.condition(v1.PodScheduled).Message, "it has not been scheduled")
		return j.end(objection{Unschedulable, fmt.Sprintf("no %s node took pod %s within %v: %.300s", j.m.To, pod.Name, waited.Round(time.Second), why)}), true
	}
	return workloadAction{}, false
}

// waitForPods gives a replacement the timeout to get a node and again to be Ready, and then the time to settle.
func (j journey) waitForPods() workloadAction {
	why := objection{Unhealthy, "not all of its replicas are Ready"}
	limit := j.goal.Timeout + j.goal.Settle + j.w.MinReady
	for _, pod := range j.w.Pods {
		if j.isReplacement(pod) && pod.hasNode() && !j.isAvailable(pod) {
			limit = 2*j.goal.Timeout + j.goal.Settle + j.w.MinReady
		}
		if pod.NodeIsDown && pod.isOn(j.m.To) {
			why = objection{NodeDown, fmt.Sprintf("pod %s is on the node %s, which is down", pod.Name, pod.Spec.NodeName)}
		}
	}
	return j.waitUpTo(limit, why)
}

// waitUpTo ends the move if it has made no progress for so long.
func (j journey) waitUpTo(limit time.Duration, why objection) workloadAction {
	if j.since(j.m.Stepped) > limit {
		return j.end(why)
	}
	return j.wait(why)
}

// seeToDetached evicts a detached pod as soon as the workload is whole without it.
func (j journey) seeToDetached() (action workloadAction, exists bool) {
	if len(j.w.Detached) == 0 {
		return workloadAction{}, false
	}
	leaving := inLeavingOrder(j.w.Detached)
	pod := leaving[0]
	othersReady := len(filter(leaving[1:], Pod.Ready))
	isLost := pod.hasEnded() || pod.runningFault(j.Now).exists() // one that is only not Ready may be so again
	if !isLost && j.available()+othersReady < j.w.Replicas {
		isUnreplaced := len(j.w.Pods)+len(leaving) <= j.w.Replicas
		if isUnreplaced && j.since(j.m.Stepped) >= creationPatience { // as when a quota has filled up since the trial
			return j.reattach(pod), true
		}
		return workloadAction{}, false
	}
	why := j.whyStays(pod, j.m.Allow, true)
	switch {
	case why.exists():
		return j.endUnlessItPasses(why), true
	case j.goal.WindowIsClosed && j.m.Failure == nil:
		return j.end(windowClosed), true
	case j.since(j.m.Stepped) > 3*j.goal.Timeout+j.goal.Settle+j.w.MinReady:
		return j.end(evictionRefused(pod)), true
	}
	return j.disturb(doEvict, pod), true
}

func evictionRefused(pod Pod) objection {
	return objection{Budget, "the cluster kept refusing to let pod " + pod.Name + " go"}
}

// replaceOneOf picks the next pod, if the workload can spare one now.
func (j journey) replaceOneOf(toGo []Pod) workloadAction {
	var firstObjection objection
	var free []Pod
	for _, pod := range toGo {
		why := j.whyStays(pod, j.m.Allow, j.w.canStartFirst(pod))
		firstObjection = cmp.Or(firstObjection, why)
		if !why.exists() {
			free = append(free, pod)
		}
	}
	// The way back takes what it can. A pod that does not serve needs nothing to stand in for it.
	isBlocked := len(free) == 0 || firstObjection.exists() && !j.goesBack()
	isDead := len(free) > 0 && !free[0].Ready() && j.goesBack()
	hasSurplus := len(j.w.Pods) > j.w.Replicas && !j.w.RollingOut
	switch {
	case hasSurplus:
		return j.waitForPods() // its controller is about to delete one
	case isDead:
		return j.replace(free[0])
	case isBlocked && j.w.Replaceable() && j.isAwaitingReplacements():
		return j.waitForPods()
	case isBlocked:
		return j.endUnlessItPasses(firstObjection)
	case !j.canSpareOne():
		return j.waitForPods()
	case j.w.RollingOut && !j.goesBack():
		return j.waitUpTo(j.goal.Timeout, objection{RollingOut, "it is rolling out"})
	}
	return j.replace(free[0])
}

// isAwaitingReplacements is true while a pod that the move has replaced is still to be judged.
func (j journey) isAwaitingReplacements() bool {
	isStarting := func(p Pod) bool { return j.isReplacement(p) && !p.isAwayFrom(j.m.To) && !j.isAvailable(p) }
	return j.m.Replaced > 0 && (len(j.w.Pods) < j.w.Replicas || slices.ContainsFunc(j.w.Pods, isStarting))
}

// canSpareOne lets several pods be on their way only once one has settled, and never while an older pod is unwell.
func (j journey) canSpareOne() bool {
	most := j.goal.MaxUnavailable
	if !j.m.Proven || j.piled() > 0 {
		most = 1
	}
	isUnwell := func(p Pod) bool { return !j.isReplacement(p) && !j.isAvailable(p) }
	missing := max(j.w.Replicas, len(j.w.Pods)) - j.available()
	return max(missing, len(j.w.Detached)) < most && !slices.ContainsFunc(j.w.Pods, isUnwell)
}

// piled counts the pods on the target if they are all on one node, though the workload was on several.
func (j journey) piled() int32 {
	arrived := j.w.on(j.m.To)
	if j.m.Apart == nil || NodeCount(arrived) != 1 {
		return 0
	}
	return int32(len(arrived))
}
