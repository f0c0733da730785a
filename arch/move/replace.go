package move

import (
	"fmt"
	"slices"
)

// replace writes down which pod is next, tries its replacement, and then detaches or evicts it.
func (j journey) replace(pod Pod) workloadAction {
	closed := j.whyNoWayBack(pod, j.m.To)
	switch {
	case j.goesBack() && closed.exists():
		return j.end(closed)
	case j.m.Replaced >= j.m.Limit:
		return j.end(objection{KeepsMissing, "replacements keep landing elsewhere than on " + j.m.To})
	case j.goal.WindowIsClosed && j.m.Failure == nil:
		return j.endAfterReplacements(windowClosed)
	case j.goal.Halt != "" && j.m.Failure == nil:
		return j.waitForPods() // those on their way are still judged
	case j.m.Leaving != pod.UID || j.m.Piled != j.piled():
		isNew := j.m.Leaving == ""
		j.m.Leaving = pod.UID
		j.m.Piled = j.piled()
		if isNew {
			return j.step()
		}
		return j.save()
	}
	trial, ask := j.trialOf(pod)
	if trial == nil {
		return ask
	}
	if why := j.whyNotNow(pod, *trial); why.exists() {
		return j.waitUpTo(j.goal.Timeout, why)
	}
	switch {
	case j.since(j.m.Stepped) > j.goal.Timeout:
		return j.end(evictionRefused(pod))
	case !pod.Ready():
		return j.disturb(doEvict, pod)
	case j.w.canStartFirst(pod) && !trial.QuotaIsFull:
		return j.disturb(doDetach, pod)
	case j.w.canStartFirst(pod) && j.m.StartsFirst && j.since(j.m.Stepped) < j.goal.Timeout*3/4:
		return j.wait(objection{NoRoom, "its quota is full, as it is while a pod ends or another workload moves"})
	}
	return j.evictFirst(pod, trial.Admission)
}

// whyNotNow says why the pod's replacement would not land where it should.
func (j journey) whyNotNow(pod Pod, trial podTrial) objection {
	// While the webhook is down, the taint keeps a replacement on amd64 just as well.
	needsNoWebhook := j.m.To == Home && !pod.Ready() && !j.w.hasPersistentData(pod)
	if needsNoWebhook && trial.Refusal == nil && !trial.isReviewed() && trial.isActedOn(pod) {
		return objection{}
	}
	if why := trial.whyNotSteered(j.m.To); why.exists() {
		return why
	}
	if j.m.Piled > 0 && !trial.spreads(pod) {
		return objection{NotSteered, "the webhook has not seen the latest record"}
	}
	return objection{}
}

// evictFirst removes a pod that serves, before its replacement exists. So it needs to know that the
// replacement will find a node and, if it then fails, that there is a way back.
func (j journey) evictFirst(pod Pod, admission Admission) workloadAction {
	if len(j.w.Detached) > 0 || j.w.Replicas > 1 && j.available() < 2 {
		return j.waitForPods()
	}
	if why := j.whyStays(pod, j.m.Allow, false); why.exists() {
		if why.reason == SingleReplica || why.reason == Budget {
			why.message += quotaNote(admission)
		}
		return j.endAfterReplacements(why)
	}
	architectures := []string{j.m.To}
	if !j.goesBack() {
		if why := j.whyNoWayBack(pod, j.m.From); why.exists() {
			return j.endAfterReplacements(why)
		}
		architectures = append(architectures, j.m.From)
	}
	trial, ask := j.trialOf(pod, architectures...)
	switch {
	case trial == nil:
		return ask
	case !j.isEnough(trial.Room[j.m.To]):
		return j.endAfterReplacements(objection{NoRoom, fmt.Sprintf("no %s node or pool can take the replacement of pod %s", j.m.To, pod.Name)})
	case !j.goesBack() && !j.isEnough(trial.Room[j.m.From]):
		return j.endAfterReplacements(objection{WayBackClosed, fmt.Sprintf("no %s node or pool could take pod %s back", j.m.From, pod.Name)})
	case slices.ContainsFunc(j.w.Pods, func(p Pod) bool { return !p.hasNode() }) || len(j.w.Pods) < j.w.Replicas:
		return j.waitForPods() // an earlier replacement may yet take that room
	}
	return j.disturb(doEvict, pod)
}

func quotaNote(a Admission) string {
	if a.QuotaIsFull {
		return "; its quota has no room for one more pod"
	}
	return ""
}

// endAfterReplacements ends the move once the pods that are on their way have been judged.
func (j journey) endAfterReplacements(why objection) workloadAction {
	if j.isAwaitingReplacements() {
		return j.waitForPods()
	}
	return j.endUnlessItPasses(why)
}

func (t turn) disturb(verb verb, pod Pod) workloadAction {
	message := fmt.Sprintf("evicted %s from %s", pod.Name, pod.Spec.NodeName)
	switch {
	case verb == doDetach:
		message = fmt.Sprintf("detached %s, which serves on %s until its replacement does", pod.Name, pod.Spec.NodeName)
	case !pod.hasNode():
		message = fmt.Sprintf("evicted %s, which had no node", pod.Name)
	}
	return workloadAction{Verb: verb, Pod: pod, Result: t.result(Moving, objection{Replacing, message})}
}

// reattach gives a detached pod back. The pods that were made in the place of detached ones are then too many.
func (t turn) reattach(pod Pod) workloadAction {
	extra := len(t.w.Pods) + len(t.w.Detached) - t.w.Replicas
	candidates := inLeavingOrder(t.w.Pods)
	if t.Record.Hold != nil { // a pod that has failed may be Ready again for a moment
		candidates = slices.Concat(inLeavingOrder(t.w.awayFrom(t.Record.Hold.On)), inLeavingOrder(t.w.on(t.Record.Hold.On)))
		candidates = filter(candidates, func(p Pod) bool { return !p.Ready() || !p.isOn(pod.Platform.Architecture) })
	}
	action := workloadAction{Verb: doReattach, Pod: pod, Result: t.result(Moving, objection{Replacing, "gave " + pod.Name + " back to its ReplicaSet"})}
	action.Surplus = candidates[:min(max(extra, 0), len(t.w.Detached), len(candidates))]
	return action
}
