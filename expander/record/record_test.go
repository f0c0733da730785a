package record_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
	"github.com/kubemoor/kubemoor/expander/record"
)

func TestARecordingReadsBackWithoutSecrets(t *testing.T) {
	pod := expandertest.Pods(1, "1", "1Gi")[0]
	pod.Annotations = map[string]string{"team": "shop", "copy": "x hunter2 y", v1.LastAppliedConfigAnnotation: `{"containers":[{"env":"older-hunter"}]}`}
	pod.Spec.Containers[0].Env = []v1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}
	pod.Spec.InitContainers = []v1.Container{{Env: []v1.EnvVar{{Name: "TOKEN", Value: "hunter3"}}, Args: []string{"--key=hunter4"}}}
	a := expandertest.Option("a", 2, pod)
	before := pod.DeepCopy()
	a.Pods = append(a.Pods, expander.LazyPod(func() (*v1.Pod, error) { return nil, errors.New("bad") }))
	var text bytes.Buffer
	require.NoError(t, record.Write(&text, record.Request{Time: time.Unix(100, 0), Options: []expander.Option{a, {ID: "b", Pods: a.Pods}}}))
	assert.NotContains(t, text.String(), "hunter")
	assert.Equal(t, 1, strings.Count(text.String(), "PASSWORD"))
	assert.Equal(t, before, pod)

	read, err := record.Read(&text)
	require.NoError(t, err)
	assert.Equal(t, int64(100), read.Time.Unix())
	assert.Same(t, read.Options[0].Pods[0], read.Options[1].Pods[0])
	assert.Equal(t, a.Node.Labels, read.Options[0].Node.Labels)
	got, err := read.Options[1].Pods[0].Get()
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"team": "shop"}, got.Annotations)
	_, err = read.Options[1].Pods[1].Get()
	assert.Error(t, err)
}

func TestBadRequestsGiveTheirPlace(t *testing.T) {
	const head = "apiVersion: kubemoor/v1\nkind: ExpanderRequest\n"
	for text, want := range map[string]string{
		"kind: Pod":                                    "ExpanderRequest",
		head:                                           "no options",
		head + "options: [{id: a, count: 1}]":          "options[0].count",
		head + "options: [{nodeCount: 1}]":             "options[0] has no id",
		head + "options: [{id: a, pods: [web]}]":       "options[0].pods[0]",
		head + "options: [{id: a, pods: [{spek: 1}]}]": "spek",
		head + "options: [}":                           "line ",
	} {
		_, err := record.Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestADirKeepsTheLatest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(path, "request-mine.json"), nil, 0o600))
		dir, err := record.NewDir(path, record.DirOptions{Keep: 2})
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { assert.NoError(t, dir.Start(ctx)) }()
		for i := range 4 {
			dir.Add(record.Request{Time: time.Now().Add(time.Duration(i) * time.Second)})
			synctest.Wait()
		}
		names, _ := filepath.Glob(filepath.Join(path, "*"))
		require.Len(t, names, 3)
		assert.Contains(t, names[0], "T000002")
		assert.Contains(t, names[2], "mine")
	})
}

func TestErrorsNameTheField(t *testing.T) {
	for body, want := range map[string]string{
		"options: [{id: a, nodeCount: two}]": "options[0].nodeCount must be a whole number, not text",
		"options: [{id: a, nodeCount: 1.5}]": "options[0].nodeCount is 1.5, which is not a whole number that fits there",
		"options: [{id: 7}]":                 "options[0].id must be text, in quotes, not a number",
		"options: {id: a}":                   "options must be a list, not a mapping",
		"time: noon":                         `time is "noon", which is not a time such as 2026-01-02T15:04:05Z`,
		"options: [{id: a, node: {status: {capacity: {cpu: 4x}}}}]": `options[0].node.status.capacity.cpu is "4x", which is not a quantity such as 250m, 2 or 512Mi`,
		"options: [{id: a, pods: [7]}]":                             "options[0].pods[0]: it must be a mapping, not a number",
		"pods: {web: {spec: {volumes: [{emptyDir: yes}]}}}":         "pods.web.spec.volumes[0].emptyDir must be a mapping, not true or false",
	} {
		_, err := record.Read(strings.NewReader("apiVersion: kubemoor/v1\nkind: ExpanderRequest\n" + body))
		assert.EqualError(t, err, want)
	}
}

func TestTheLimitsAreExact(t *testing.T) {
	read := func(options, pods int) error {
		var names []string
		for i := range pods {
			names = append(names, fmt.Sprintf(`"%d":null`, i))
		}
		_, err := record.Read(strings.NewReader(`{"apiVersion":"kubemoor/v1","kind":"ExpanderRequest","pods":{` + strings.Join(names, ",") +
			`},"options":[` + strings.Repeat(`{"id":"a"},`, options-1) + `{"id":"b","pods":[{}]}]}`))
		return err
	}
	assert.NoError(t, read(expander.MaxOptions, expander.MaxPods-1))
	assert.ErrorContains(t, read(expander.MaxOptions+1, 0), "more than 10000 node groups")
	assert.ErrorContains(t, read(1, expander.MaxPods), "more than 200000 distinct pods")
}
