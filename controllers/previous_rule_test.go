package controllers

import (
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
	"metering.dev/dedup/engine/record"
	"metering.dev/dedup/engine/server"
)

const (
	keyedByID   = "{match: {type: SpecificFields, fields: [id]}}"
	keyedByBoth = "{stateEpoch: 1, previousRule: " + keyedByID + "}"
)

// changeKey rolls out a change of key whose engine has stored one key under the old rule, at a given time.
func (f *fixture) changeKey(podIP string, stored time.Time) {
	f.t.Helper()
	dir := f.t.TempDir()
	open := func(spec string, now func() time.Time) *engine.Meter {
		rule, err := validate(manifestOf(meterName, spec))
		f.must(err)
		e, err := engine.Open(dir, rule, engine.Options{Now: now})
		f.must(err)
		return e
	}
	old := open(keyedByID, func() time.Time { return stored })
	_, err := old.Judge(f.t.Context(), []record.Record{{Bytes: []byte(`{"id":1}`)}})
	f.must(err)
	f.must(old.Close())
	changed := open(keyedByBoth, time.Now)
	api := httptest.NewServer(server.New(changed, server.Options{}))
	placeEngine(podIP, api)
	f.t.Cleanup(func() {
		api.Close()
		f.must(changed.Close())
	})

	f.serve(keyedByID)
	f.serve(keyedByBoth)
	f.setPodStatus(f.createPod(), "{podIP: "+podIP+", "+readyEngine+"}")
}

func (f *fixture) hasEvent(reason string) bool {
	f.t.Helper()
	var all eventsv1.EventList
	f.must(admin.List(f.t.Context(), &all, client.InNamespace(f.namespace)))
	return slices.ContainsFunc(all.Items, func(e eventsv1.Event) bool { return e.Reason == reason })
}

func TestStatusSaysWhenThePreviousKeysExpire(t *testing.T) {
	f := newFixture(t)
	stored := time.Now().Truncate(time.Second).Add(-time.Hour)
	f.changeKey("127.0.4.31", stored)
	expire := stored.Add(30 * 24 * time.Hour)
	d := f.await("Ready", "Serving", "recognised too, until "+expire.UTC().Format(time.RFC3339))
	equal(f, "status.previousKeysExpire", d.Status.PreviousKeysExpire.Unix(), expire.Unix())
	equal(f, "the epoch that a revert relies on", f.servedManifests()[0].Annotations[manifest.AnnotationPreviousEpoch], "0")
	f.checkAtRest()

	f.serve(keyedByID)
	f.serve(keyedByBoth)
	f.serve("{stateEpoch: 1}")
	f.awaitEvent("Warning", "PreviousRuleRemoved", "epoch 0")
	equal(f, "a warning that duplicates pass after the change or its revert", f.hasEvent("StateEpochChanged"), false)
}

func TestRemovingAnExpiredPreviousRuleRaisesNoWarning(t *testing.T) {
	f := newFixture(t)
	f.changeKey("127.0.4.32", time.Now().Add(-31*24*time.Hour))
	f.await("Ready", "Serving", "the keys of spec.previousRule have expired, so you can remove it")

	f.serve("{stateEpoch: 1}")
	f.serve("{stateEpoch: 2}")
	f.awaitEvent("Warning", "StateEpochChanged", "set previousRule to the rule of epoch 1")
	equal(f, "a warning about the removal", f.hasEvent("PreviousRuleRemoved"), false)
}
