package controllers

import (
	"cmp"
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// An engineChoice is the image with which one reconcile builds a meter's pods.
type engineChoice struct {
	// image stands in for the operator's setting, so spec.pod overrides it.
	image resources.Image
	// startsUpgrade is set if the meter restarts now, as one of the few that may.
	startsUpgrade bool
	// holdsLock is set while the meter holds upgrades.turn.
	holdsLock bool
	// keepsTemplate is set if a suspended meter's spec must not reach its pod template.
	keepsTemplate bool
	// upgrade is the meter's part in a change of the operator's image.
	upgrade upgrade
}

// A deployedEngine is the engine that a meter has had so far.
type deployedEngine struct {
	image    resources.Image         // its name is empty if the meter is new
	template *corev1.PodTemplateSpec // nil if there is none
}

// wantedImage names the image that the meter should end up with.
func (m *meter) wantedImage() string {
	return cmp.Or(resources.PinnedImage(m.d), m.operator.image.Name)
}

// deployed returns the engine of a template, or if that is nil, the one that the status remembers.
func (m *meter) deployed(template *corev1.PodTemplateSpec) deployedEngine {
	image := resources.ImageOf(template)
	// Once the wanted image has been written, another one is the work of a person or of a
	// webhook that renames images. Neither calls for an upgrade.
	if recorded := m.recordedImage(); image.Name == "" || recorded == m.wantedImage() {
		image.Name = recorded
	}
	image.PullPolicy = cmp.Or(m.recordedPullPolicy(), image.PullPolicy, m.operator.image.PullPolicy)
	return deployedEngine{image, template}
}

// chooseEngine decides whether the meter changes to the wanted image now. It returns a
// [blockedError] while the image that it chose is not known to take the spec. If the operator's
// image has changed, takeTurn says what the meter still waits for after the preflight.
func (m *meter) chooseEngine(ctx context.Context, was deployedEngine, takeTurn func() (upgrade, error)) error {
	m.engine.image, m.engine.keepsTemplate = m.operator.image, false
	m.recordImage(was.image.Name)
	changesImage := was.image.Name != m.wantedImage()
	if was.image.Name == "" || !changesImage && !m.changesPullPolicy() {
		return m.checkFeatures(ctx, was)
	}
	wanted, err := resources.EngineTemplate(m.d, m.operator.image)
	if err != nil {
		return err
	}
	if changesImage && resources.PinnedImage(m.d) != "" {
		// The rest of the edit waits too, because it may be meant for that image alone.
		return m.awaitPreflight(ctx, wanted)
	}

	wait, err := m.upgradeWait(ctx, wanted, takeTurn)
	if err != nil || wait.phase == "" {
		return err
	}
	m.engine.image, m.engine.upgrade = was.image, wait
	return m.checkFeatures(ctx, was)
}

// changesPullPolicy reports whether the operator has a new pull policy for the meter. That is staged like a
// new image, because Always stops every pod that cannot reach the registry.
func (m *meter) changesPullPolicy() bool {
	was := m.recordedPullPolicy()
	return was != "" && was != m.operator.image.PullPolicy && cmp.Or(m.d.Spec.Pod, &v1alpha1.Pod{}).ImagePullPolicy == ""
}

// upgradeWait returns what a meter waits for before it changes to the operator's image, if anything.
func (m *meter) upgradeWait(ctx context.Context, wanted *corev1.PodTemplateSpec, takeTurn func() (upgrade, error)) (upgrade, error) {
	p, err := m.runPreflight(ctx, wanted)
	switch {
	case err != nil:
		return upgrade{}, err
	case p.problem != "":
		return upgrade{v1alpha1.UpgradePreflightFailed, p.String(), p.poll}, nil
	case !p.passed:
		return upgrade{v1alpha1.UpgradePreflight, p.String(), p.poll}, nil
	default:
		return takeTurn()
	}
}

// checkFeatures blocks while an engine that may be older than the operator would get a flag or
// field that it is not known to have.
func (m *meter) checkFeatures(ctx context.Context, was deployedEngine) error {
	template, err := m.unprovenTemplate(was)
	if template == nil {
		return err
	}
	return m.awaitPreflight(ctx, template)
}

// unprovenTemplate returns the template that the chosen image would get, if that needs a preflight.
func (m *meter) unprovenTemplate(was deployedEngine) (*corev1.PodTemplateSpec, error) {
	if m.chosenImage() == cmp.Or(m.operator.ownImage, m.operator.image.Name) {
		return nil, nil
	}
	template, err := resources.EngineTemplate(m.d, m.engine.image)
	if err != nil {
		return nil, err
	}
	features, err := resources.NewFeatures(template)
	if err != nil {
		return nil, err
	}
	if was.template != nil {
		known, _ := resources.NewFeatures(was.template) // A manifest that was damaged by hand proves nothing.
		features = features.Difference(known)
	}
	if features.Len() == 0 {
		return nil, nil
	}
	return template, nil
}

func (m *meter) chosenImage() string {
	return cmp.Or(resources.PinnedImage(m.d), m.engine.image.Name)
}

// awaitPreflight blocks until the template's preflight has passed.
func (m *meter) awaitPreflight(ctx context.Context, template *corev1.PodTemplateSpec) error {
	p, err := m.runPreflight(ctx, template)
	if err != nil || p.passed {
		return err
	}
	s := reconciling(v1alpha1.ReasonAwaitingEngine, "the spec is not applied yet, because %s", p)
	// A meter that waits for an upgrade may get an engine that takes its spec.
	if p.refused && m.chosenImage() == m.wantedImage() {
		s = stalled(v1alpha1.ReasonPreflightFailed, "the spec is not applied, so use a newer engine or remove the setting that this one refuses: %s", p)
	}
	return s.polledWithin(p.poll).err()
}

// chooseStreamingEngine is [meter.chooseEngine] for a meter that is to have pods. The caller must
// defer [meter.endTurn].
func (m *meter) chooseStreamingEngine(ctx context.Context, w workload) error {
	var template *corev1.PodTemplateSpec
	switch was := m.saved.Engine; {
	case w.set != nil:
		template = &w.set.Spec.Template
	// A meter that was renamed or created again is not new, and must not start on an unproven image.
	case was == nil && w.claims[0] != nil:
		m.recordImage(w.claims[0].Annotations[annotationEngineImage])
	case was == nil || was.Image != m.wantedImage():
	// Deleting the StatefulSet of a meter that has not come back must not release the others.
	case was.Upgrade == v1alpha1.UpgradeRestarting:
		m.engine.startsUpgrade = true
	case was.Upgrade == v1alpha1.UpgradeFailed:
		m.engine.upgrade = failedToRestart
	}
	return m.chooseEngine(ctx, m.deployed(template), func() (upgrade, error) { return m.takeTurn(ctx, w.set, w.pods) })
}

// keepEngine chooses the deployed image, for a meter that is to start no pod. If the spec would need a
// preflight, the whole template is kept, and the preflight runs when the meter resumes.
func (m *meter) keepEngine(was deployedEngine) error {
	m.engine.image = was.image
	m.recordImage(was.image.Name)
	if was.image.Name == "" {
		m.engine.image = m.operator.image
	}
	unproven, err := m.unprovenTemplate(was)
	m.engine.keepsTemplate = unproven != nil || was.image.Name != "" && was.image.Name != m.chosenImage()
	return err
}

// chooseBatchEngine is [meter.chooseEngine] for a batch meter, given whether a run is due to start.
func (b *batch) chooseBatchEngine(ctx context.Context, startsRun bool) error {
	was, err := b.deployedEngine(ctx)
	if err != nil {
		return err
	}
	if b.d.Spec.Suspend || b.schedule == nil && !startsRun {
		return b.keepEngine(was)
	}
	err = b.chooseEngine(ctx, was, func() (upgrade, error) {
		progress, err := b.operator.upgradeProgress(ctx, b.operator.client)
		return progress.halt(), err
	})
	// A run takes the old image only if something is wrong with the new one.
	if err == nil && startsRun && b.engine.upgrade.phase == v1alpha1.UpgradePreflight {
		return reconciling(v1alpha1.ReasonAwaitingEngine, "the next run has not started").err()
	}
	return err
}

// deployedEngine is that of the CronJob or else of the latest run, unless the status names a later one.
func (b *batch) deployedEngine(ctx context.Context) (deployedEngine, error) {
	if b.cronJob != nil {
		return b.deployed(&b.cronJob.Spec.JobTemplate.Spec.Template), nil
	}
	if len(b.d.Status.Runs) == 0 {
		return b.deployed(nil), nil
	}
	job, err := read[batchv1.Job](ctx, b.meter, b.d.Status.Runs[0].Name)
	if err != nil {
		return deployedEngine{}, err
	}
	if job == nil || !b.isLabelled(job) || b.recordedImage() != "" && b.recordedImage() != resources.ImageOf(&job.Spec.Template).Name {
		return b.deployed(nil), nil
	}
	return b.deployed(&job.Spec.Template), nil
}
