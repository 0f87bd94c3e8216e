package controllers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// An upgrade is recorded only on the StatefulSets. The write that changes a meter's image also sets
// resources.LabelUpgrading, so no crash can leave a restart uncounted.

const (
	defaultMaxConcurrentUpgrades = 3
	// restartDeadline is how long a pod may take to come back. The startup probe allows as much.
	restartDeadline = 10 * time.Minute
	// brokenAfter is how long a meter may be not ready, with no failure to show, before it counts as broken.
	brokenAfter = 5 * time.Minute
)

// An upgrade is one meter's part in a change of the operator's image. The zero value is none.
// Its message holds no changing number, or each restart would rewrite every status.
type upgrade struct {
	phase   v1alpha1.UpgradePhase
	message string
	poll    time.Duration
}

// upgradeProgress is how far all the streaming meters have come.
type upgradeProgress struct {
	free   int    // how many more meters may restart now
	failed string // a meter that has not come back, if there is one
}

var (
	queued          = upgrade{phase: v1alpha1.UpgradeQueued, message: "other meters restart first"}
	restarting      = upgrade{v1alpha1.UpgradeRestarting, "the meter restarts with the new image", idlePollInterval}
	failedToRestart = upgrade{phase: v1alpha1.UpgradeFailed, message: "this meter has not come back, which halts the upgrade of the others: " +
		"fix the cause, roll the operator's engine image back, or set spec.pod.image to let them go on"}
)

func (p upgradeProgress) halt() upgrade {
	if p.failed == "" {
		return upgrade{}
	}
	return upgrade{phase: v1alpha1.UpgradeHalted, message: "the meter " + p.failed + " has not come back from its upgrade"}
}

// wait returns what a meter that is ready waits for, if anything.
func (p upgradeProgress) wait() upgrade {
	if p.failed == "" && p.free <= 0 {
		return queued
	}
	return p.halt()
}

// upgradeProgress reads the meters that are restarting through from, and all else from the cache.
func (r *reconciler) upgradeProgress(ctx context.Context, from client.Reader) (p upgradeProgress, err error) {
	upgrading, err := r.statefulSets(ctx, from, client.HasLabels{resources.LabelUpgrading})
	if err != nil {
		return p, err
	}
	for i := range upgrading {
		set := &upgrading[i]
		var pods corev1.PodList
		if err := r.client.List(ctx, &pods, client.InNamespace(set.Namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)); err != nil {
			return p, fmt.Errorf("listing the pods of %s: %w", set.Name, err)
		}
		if name := client.ObjectKeyFromObject(set).String(); hasFailedToRestart(set, pods.Items) {
			p.failed = min(cmp.Or(p.failed, name), name)
		}
	}
	limit := cmp.Or(r.upgrades.limit, defaultMaxConcurrentUpgrades)
	if p.failed != "" || len(upgrading) >= limit {
		return p, nil
	}
	all, err := r.statefulSets(ctx, r.client, client.UnsafeDisableDeepCopy)
	// One meter goes alone, until one has come back. A meter that is new or pinned to the image does not
	// count, because it may never have opened an older engine's state.
	if !slices.ContainsFunc(all, func(set appsv1.StatefulSet) bool {
		return set.Annotations[resources.AnnotationUpgradedTo] == r.image.Name && !isUpgrading(&set) && isServing(&set)
	}) {
		limit = 1
	}
	p.free = limit - len(upgrading)
	return p, err
}

// statefulSets lists those of all meters. It leaves out what a deleted meter has left behind.
func (r *reconciler) statefulSets(ctx context.Context, from client.Reader, option client.ListOption) (all []appsv1.StatefulSet, err error) {
	namespaces := r.namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		var sets appsv1.StatefulSetList
		if err := from.List(ctx, &sets, client.InNamespace(namespace), client.MatchingLabels{resources.LabelManagedBy: resources.Manager}, option); err != nil {
			return nil, fmt.Errorf("listing StatefulSets: %w", err)
		}
		all = append(all, sets.Items...)
	}
	return slices.DeleteFunc(all, func(set appsv1.StatefulSet) bool {
		return set.DeletionTimestamp != nil || metav1.GetControllerOfNoCopy(&set) == nil
	}), nil
}

func isUpgrading(set *appsv1.StatefulSet) bool {
	return set != nil && set.Labels[resources.LabelUpgrading] != ""
}

// hasFailed reports whether an upgrading meter is marked as failed. The mark stays until the meter is
// back, because a new pod or a slow crash would hide the failure long enough for others to restart.
func hasFailed(set *appsv1.StatefulSet) bool {
	return set.Labels[resources.LabelUpgrading] == resources.UpgradeFailed
}

func isServing(set *appsv1.StatefulSet) bool { return *set.Spec.Replicas > 0 && isRolledOut(set) }

// hasFailedToRestart reports whether a pod of the current template fails, or no pod has been replaced for too long.
func hasFailedToRestart(set *appsv1.StatefulSet, pods []corev1.Pod) bool {
	if hasFailed(set) {
		return true
	}
	seconds, _ := strconv.ParseInt(set.Labels[resources.LabelUpgrading], 10, 64) // A damaged label counts as long ago.
	progress := time.Unix(seconds, 0)
	for i := range pods {
		pod := &pods[i]
		if isCurrent(set, pod) && isFailing(pod) {
			return true
		}
		if pod.CreationTimestamp.After(progress) {
			progress = pod.CreationTimestamp.Time
		}
	}
	return time.Since(progress) > restartDeadline
}

func isFailing(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(containerStatuses(pod), func(c corev1.ContainerStatus) bool { return containerProblem(c) != "" })
}

// takeTurn returns what a streaming meter waits for, once the operator's image has passed its preflight.
func (m *meter) takeTurn(ctx context.Context, set *appsv1.StatefulSet, pods podsByName) (upgrade, error) {
	r := m.operator
	// A meter that has not come back from one image is the first to try the next, or to go back.
	if isUpgrading(set) {
		m.engine.startsUpgrade = true
		return upgrade{}, nil
	}
	progress, err := r.upgradeProgress(ctx, r.client)
	switch {
	case err != nil:
		return upgrade{}, err
	case set == nil || *set.Spec.Replicas == 0 || m.isBroken(set, pods):
		// It has nothing to lose, and its failure would say nothing about the image.
		return progress.halt(), nil
	case progress.failed == "" && !m.isUp(set, pods):
		return upgrade{v1alpha1.UpgradeQueued, "the meter must be ready first", idlePollInterval}, nil
	case progress.wait().phase != "":
		return progress.wait(), nil
	}

	// The cache may not show a restart that has just begun, and none may begin before this one is written.
	r.upgrades.turn.Lock()
	m.engine.holdsLock = true
	progress, err = r.upgradeProgress(ctx, r.live)
	m.engine.startsUpgrade = err == nil && progress.wait().phase == ""
	if !m.engine.startsUpgrade {
		m.endTurn()
	}
	return progress.wait(), err
}

// endTurn lets the next meter ask for its turn.
func (m *meter) endTurn() {
	if m.engine.holdsLock {
		m.engine.holdsLock = false
		m.operator.upgrades.turn.Unlock()
	}
}

// isUp reports whether all the meter's pods are up to date and ready, and have caught up.
func (m *meter) isUp(set *appsv1.StatefulSet, pods podsByName) bool {
	if !isServing(set) {
		return false
	}
	if !resources.IsReplicatedAPI(m.d) {
		return true
	}
	for ordinal := range int(*set.Spec.Replicas) {
		if m.healthOf(set, pods[resources.PodName(m.d, ordinal)]) != upToDate {
			return false
		}
	}
	return true
}

// isBroken tells a meter that is down from one that is only restarting, or that has some replicas left.
func (m *meter) isBroken(set *appsv1.StatefulSet, pods podsByName) bool {
	if m.isUp(set, pods) {
		return false
	}
	for name, pod := range pods {
		if isFailing(pod) && set.Status.ReadyReplicas == 0 {
			return true
		}
		if _, seen := m.lookUp(name); !seen && isServing(set) {
			return false // It may have caught up.
		}
	}
	ready := meta.FindStatusCondition(m.saved.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Status != metav1.ConditionTrue && time.Since(ready.LastTransitionTime.Time) > brokenAfter
}

// applyWithEngine writes a StatefulSet that was built with the chosen image. It adds the label of
// a meter that starts its upgrade, or keeps the one that it has.
func (m *meter) applyWithEngine(ctx context.Context, current *appsv1.StatefulSet, want *appsv1ac.StatefulSetApplyConfiguration) (*appsv1.StatefulSet, error) {
	switch {
	case current == nil && m.engine.upgrade == failedToRestart:
		want.WithLabels(map[string]string{resources.LabelUpgrading: resources.UpgradeFailed})
	case m.engine.startsUpgrade:
		want.WithLabels(map[string]string{resources.LabelUpgrading: strconv.FormatInt(time.Now().Unix(), 10)})
	case isUpgrading(current):
		want.WithLabels(map[string]string{resources.LabelUpgrading: current.Labels[resources.LabelUpgrading]})
	}
	applied, err := apply(ctx, m, current, want, appsv1ac.ExtractStatefulSet)
	m.endTurn()
	if err == nil {
		m.recordEngine()
	}
	return applied, err
}

// followUpgrade ends the meter's upgrade once it is back, or once its owner has suspended it or pinned its
// image. It runs before anything can block, because other meters wait for it.
func (m *meter) followUpgrade(ctx context.Context, pods podsByName) error {
	var set appsv1.StatefulSet
	if err := m.operator.client.Get(ctx, m.key(m.d.Name), &set); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !isUpgrading(&set) || !metav1.IsControlledBy(&set, m.d) {
		return nil
	}
	before, list := set.DeepCopy(), make([]corev1.Pod, 0, len(pods))
	for _, pod := range pods {
		list = append(list, *pod)
	}
	switch {
	case m.isUp(&set, pods):
		delete(set.Labels, resources.LabelUpgrading)
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, resources.AnnotationUpgradedTo, m.recordedImage())
	case resources.Replicas(m.d) == 0 || resources.PinnedImage(m.d) != "":
		delete(set.Labels, resources.LabelUpgrading)
		delete(set.Annotations, resources.AnnotationUpgradedTo)
	case hasFailedToRestart(&set, list):
		m.engine.upgrade, set.Labels[resources.LabelUpgrading] = failedToRestart, resources.UpgradeFailed
	default:
		m.engine.upgrade = restarting
	}
	if maps.Equal(before.Labels, set.Labels) {
		return nil
	}
	if err := m.operator.client.Patch(ctx, &set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("recording the outcome of the upgrade on the StatefulSet: %w", err)
	}
	return nil
}
