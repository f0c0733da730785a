package placement_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/placement"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
)

const head = "apiVersion: kubemoor/v1\nkind: PlacementPolicy\n"

const example = head + `images:
  - {match: "registry.example/*/encoder", platforms: [linux/amd64]}
  - {match: "registry.example/data/*", platforms: [any]}
rules:
  - {namespaces: [pay], selector: "app in (ledger, books)", only: [amd64]}
  - {namespaces: ["canary-*"], percent: 0}
  - {namespaceSelector: "team=search", mode: prefer, prefer: [arm64]}
  - {name: watched, namespaces: [new], mode: report}
  - {namespaces: [old], mode: ignore}
  - {mode: protect}
`

func cluster() *archtest.Cluster {
	c := new(archtest.Cluster)
	search := map[string]string{"team": "search"}
	c.SetNamespace(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "search", Labels: search}})
	c.SetNamespace(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "index", Labels: search, Annotations: map[string]string{arch.OnlyAnnotation: "amd64"}}})
	return c
}

func newDecider(t *testing.T, policy arch.Policy) (*arch.Decider, *archtest.Resolver) {
	images := new(archtest.Resolver)
	images.Set("multi", "linux/amd64", "linux/arm64")
	images.Set("arm", "linux/arm64", "linux/s390x", "windows/amd64")
	decider, err := arch.NewDecider(images, arch.DeciderOptions{Prefer: []string{"arm64"}, Tolerate: []arch.NodeTaint{{Architecture: "arm64"}}, Policy: policy})
	require.NoError(t, err)
	return decider, images
}

func parse(t *testing.T, text string) *placement.Policy {
	policy, err := placement.Parse("p.yaml", []byte(text), placement.Options{Namespaces: cluster()})
	require.NoError(t, err)
	return policy
}

// effect names the Linux architectures that a decision allows, and whether it draws the pod to arm64.
func effect(d arch.Decision) string {
	var words []string
	for _, p := range archtest.Platforms("amd64", "arm64") {
		if d.Allows(p) {
			words = append(words, p.Architecture)
		}
	}
	if len(d.Preferred) > 0 {
		words = append(words, "preferred")
	}
	if len(d.Tolerated) > 0 {
		words = append(words, "tolerated")
	}
	return strings.Join(words, " ")
}

func TestWhatEachRuleDoes(t *testing.T) {
	const drawn = "amd64 arm64 preferred tolerated"
	for form, text := range samples.Saved(example) {
		policy := parse(t, text)
		require.Empty(t, policy.Warnings())
		decider, _ := newDecider(t, policy)
		for name, c := range map[string]struct{ namespace, image, app, only, want, rule string }{
			"only narrows":                              {"pay", "multi", "books", "", "amd64", "rule 1 (line 7)"},
			"only holds when the image is unknown":      {"pay", "missing", "books", "", "amd64", "rule 1 (line 7)"},
			"an annotation cannot widen only":           {"pay", "multi", "books", "amd64, arm64", "amd64", "rule 1 (line 7)"},
			"every condition must hold":                 {"pay", "multi", "other", "", "amd64 arm64", "rule 6 (line 12)"},
			"outside the share a pod is kept off":       {"canary-1", "multi", "", "", "amd64", "rule 2 (line 8)"},
			"unless it has nowhere else to go":          {"canary-1", "arm", "", "", "arm64 preferred tolerated", "rule 2 (line 8)"},
			"or is narrowed to the preferred":           {"canary-1", "multi", "", "arm64", "arm64 preferred tolerated", "rule 2 (line 8)"},
			"a namespace's labels select":               {"search", "multi", "", "", drawn, "rule 3 (line 9)"},
			"a pod narrows itself":                      {"search", "multi", "", " [X86_64] ", "amd64", "rule 3 (line 9)"},
			"a namespace narrows its pods":              {"index", "multi", "", "", "amd64", "rule 3 (line 9)"},
			"a misspelt annotation sends nothing anew":  {"search", "multi", "", "amd46", "amd64 arm64", "rule 3 (line 9)"},
			"a declared image is not looked up":         {"search", "registry.example/shop/encoder:2", "", "", "amd64", "rule 3 (line 9)"},
			"an image that suits all earns the move":    {"search", "registry.example/data/a/b", "", "", drawn, "rule 3 (line 9)"},
			"and can be kept off too":                   {"canary-1", "registry.example/data/a", "", "", "amd64", "rule 2 (line 8)"},
			"report does nothing":                       {"new", "arm", "", "arm64", "amd64 arm64", "rule watched (line 10)"},
			"ignore does nothing":                       {"old", "arm", "", "", "amd64 arm64", "rule 5 (line 11)"},
			"protect gives no preference or toleration": {"other", "arm", "", "", "arm64", "rule 6 (line 12)"},
		} {
			pod := archtest.Pod("p", c.image)
			pod.Namespace = c.namespace
			pod.Labels = map[string]string{"app": c.app}
			if c.only != "" {
				pod.Annotations = map[string]string{arch.OnlyAnnotation: c.only}
			}
			d, err := decider.Decide(t.Context(), pod)
			require.NoError(t, err)
			assert.Equal(t, c.want, effect(d), "%s, saved with %s", name, form)
			assert.Equal(t, c.want, effect(d.Known()), name)
			assert.Equal(t, c.rule, d.Rule.Name, name)
		}
	}
}

func TestReasonsNameTheRule(t *testing.T) {
	decider, images := newDecider(t, parse(t, example))
	decide := func(namespace, image string) arch.Decision {
		pod := archtest.Pod("p", image)
		pod.Namespace = namespace
		pod.Labels = map[string]string{"app": "ledger"}
		d, err := decider.Decide(t.Context(), pod)
		require.NoError(t, err)
		return d
	}
	decide("old", "multi")
	decide("pay", "registry.example/data/x")
	assert.Zero(t, images.Calls(), "neither needs a look-up")

	arm64 := arch.Platform{OS: "linux", Architecture: "arm64"}
	assert.Equal(t, "rule 1 (line 7) allows only amd64; the node is linux/arm64", decide("pay", "multi").Reason(arm64))
	assert.Contains(t, decide("canary-1", "multi").Reason(arm64), "rule 2 (line 8) keeps it off arm64, which is for 0% of its pods")
	images.Set("graviton", "linux/arm64")
	assert.Equal(t, `no allowed platform runs all of the pod's images: rule 1 (line 7) allows only amd64; image "graviton" supports linux/arm64`,
		decide("pay", "graviton").String())
	assert.Equal(t, "amd64 arm64 preferred tolerated", effect(*decide("new", "multi").Would))
}

func TestANamespaceThatCannotBeReadSendsNothingAnew(t *testing.T) {
	namespaces := cluster()
	archtest.TestNamespaceGetter(t, namespaces, namespaces.SetNamespace)
	policy, err := placement.New(placement.Spec{}, placement.Options{Namespaces: namespaces})
	require.NoError(t, err)
	decider, _ := newDecider(t, policy)
	namespaces.Fail(errors.New("down"))
	d, err := decider.Decide(t.Context(), archtest.Pod("p", "multi"))
	require.NoError(t, err)
	assert.Equal(t, "amd64 arm64", effect(d))
	assert.Contains(t, d.Rule.Problem, "could not be read")
}

func TestRaisingAPercentageOnlyAddsPods(t *testing.T) {
	chosen := func(percent string, uid types.UID) map[int]bool {
		policy := parse(t, head+"rules: [{percent: "+percent+"}]")
		ordinals := map[int]bool{}
		for i := range 2000 {
			pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: fmt.Sprint("db-", i), UID: uid, OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet"}}}}
			if policy.RuleFor(t.Context(), pod).Share.Chosen() {
				ordinals[i] = true
			}
		}
		return ordinals
	}
	tenth := chosen("10%", "a")
	half := chosen("50", "b")
	assert.InDelta(t, 200, len(tenth), 40)
	assert.InDelta(t, 1000, len(half), 70)
	assert.Subset(t, half, tenth)
	assert.Equal(t, tenth, chosen("10", "recreated"))
	assert.Empty(t, chosen("0", "a"))
	assert.Len(t, chosen("100", "a"), 2000)
}

func TestPatterns(t *testing.T) {
	const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	for pattern, c := range map[string]struct{ matches, others string }{
		"nginx":                       {"nginx nginx:1 docker.io/library/nginx index.docker.io/library/nginx:1 nginx" + digest, "nginx-exporter a/nginx quay.io/nginx"},
		"docker.io/nginx:1.*":         {"nginx:1.27 library/nginx:1.2" + digest, "nginx nginx:11 nginx" + digest},
		"nginx:latest":                {"nginx", "nginx:1"},
		"nginx" + digest:              {"nginx:9" + digest, "nginx"},
		"bitnami/*":                   {"bitnami/redis docker.io/bitnami/redis:7", "quay.io/bitnami/redis bitnami"},
		"r.example/*/encoder":         {"r.example/a/encoder:1", "r.example/a/b/encoder r.example/encoder rxexample.io/a/encoder"},
		"r.example/**/encoder":        {"r.example/a/b/encoder", "r.example/a/encoder2"},
		"r.example/data/*":            {"r.example/data/a r.example/data/a/b:1", "r.example/data r.example/database/a"},
		"*.dkr.ecr.*.amazonaws.com/*": {"1.dkr.ecr.eu-west-1.amazonaws.com/a/b", "evil.example/1.dkr.ecr.x.amazonaws.com/a"},
		"127.0.0.1:5000/shop/web":     {"127.0.0.1:5000/shop/web:amd", "127.0.0.1:5001/shop/web"},
		"R.Example/app":               {"r.example/app", "r.example/app2"},
		"*/redis":                     {"redis bitnami/redis quay.io/redis", "quay.io/a/redis"},
		"docker.io/*":                 {"nginx bitnami/redis", "quay.io/a"},
		"*":                           {"nginx quay.io/a/b:1", "NOT_AN_IMAGE"},
	} {
		policy, err := placement.New(placement.Spec{Images: []placement.Image{{Match: pattern, Platforms: []string{"any"}}}}, placement.Options{})
		require.NoError(t, err)
		for want, images := range map[bool]string{true: c.matches, false: c.others} {
			for image := range strings.FieldsSeq(images) {
				_, known := policy.PlatformsOf(image)
				assert.Equal(t, want, known, "%s against %s", image, pattern)
			}
		}
	}
}

func TestErrorsGiveTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"rules:\n- mode: protect\n  percnt: 10":             `p.yaml:5: unknown field "percnt"`,
		"rules:\n- namespaces: [a]\n  percent: 101":         "p.yaml:5: percent: 101 is not from 0 to 100",
		"rules:\n- percent: .nan":                           "p.yaml:4: percent",
		"rules:\n- percent: NaN":                            "p.yaml:4: percent",
		"rules:\n- mode: off":                               `p.yaml:4: mode: "off" is not`,
		"rules:\n- only: [amd46]":                           `p.yaml:4: only: "amd46" is not a known architecture`,
		"rules:\n- only: []":                                "no node",
		"rules:\n- only: [windows/amd64]":                   "no operating system",
		"rules:\n- namespaces: []":                          "leave the field out",
		"rules:\n- mode: prefer\n  namespaces:":             "p.yaml:5: namespaces has no value",
		"rules:\n- namespaces: [Pay]":                       `"Pay" is not a namespace's name`,
		"rules:\n- name: a\n  namespace-selector: 'a in'":   "p.yaml:5: namespaceSelector",
		"rules:\n- selector: {matchLabels: {a: b}}":         "is one text",
		"rules: {mode: protect}":                            "p.yaml:3: a list is needed",
		"images:\n- {match: 'https://a/b', platforms: any}": "p.yaml:4: match",
		"images:\n- {match: a}":                             "p.yaml:4: platforms",
		"images:\n- {platforms: any}":                       "match is missing",
		"images:\n- {match: a, platforms: [any, amd64]}":    "any must stand alone",
		"rules:\n" + strings.Repeat("- {}\n", 5001):         "at most 5000 rules",
		strings.Repeat("#", 1<<20):                          "1 MiB",
	} {
		_, err := placement.Parse("p.yaml", []byte(head+text), placement.Options{})
		assert.ErrorContains(t, err, want)
	}
	_, err := placement.New(placement.Spec{Rules: []placement.Rule{{}, {Percent: new(-1.0)}}}, placement.Options{})
	assert.ErrorContains(t, err, "rules[1]: percent")
}

func TestWarnings(t *testing.T) {
	const hidden = "p.yaml:5: this rule never applies: rule 1 (line 4) comes first"
	for rules, want := range map[string]string{
		"- {mode: report}\n- {namespaces: [a]}":                     hidden,
		"- {namespaces: ['c-*', b]}\n- {namespaces: ['c-1*', b]}":   hidden,
		"- {selector: 'a in (1, 2)'}\n- {selector: 'a=1, b'}":       hidden,
		"- {selector: 'a != 1'}\n- {namespaces: x, selector: '!a'}": hidden,
		"- {namespaces: ['c-1*']}\n- {namespaces: ['c-*']}":         "",
		"- {namespaces: [a]}\n- {mode: protect}":                    "",
		"- {selector: 'a=1'}\n- {selector: 'a in (1, 2)'}":          "",
		"-\n- {mode: protect}":                                      "",
		"- {namespaceSelector: team=a}":                             "p.yaml:4: namespaceSelector: there is no cluster",
		"- {mode: protect, percent: 5}":                             "percent: it has no effect under mode: protect",
	} {
		policy, err := placement.Parse("p.yaml", []byte(head+"rules:\n"+rules), placement.Options{})
		require.NoError(t, err)
		if want == "" {
			assert.Empty(t, policy.Warnings(), rules)
		} else {
			assert.ErrorContains(t, errors.Join(policy.Warnings()...), want, rules)
		}
	}
}

func TestABadEditKeepsTheLastGoodPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		require.NoError(t, os.WriteFile(path, []byte(head+"rules: [{mode: report}]"), 0o600))
		var failures atomic.Int32
		file, err := placement.Load(path, placement.Options{OnReload: func(err error) {
			if err != nil {
				failures.Add(1)
			}
		}})
		require.NoError(t, err)
		go func() { assert.NoError(t, file.Start(t.Context())) }()
		after := func(text string) arch.Mode {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			time.Sleep(5500 * time.Millisecond)
			return file.RuleFor(t.Context(), &v1.Pod{}).Mode
		}
		assert.Equal(t, arch.ModeProtect, after(head+"rules: [{mode: Protect}]"))
		assert.Equal(t, arch.ModeProtect, after(head+"rules: [{mode: prefr}]"))
		assert.Equal(t, arch.ModeProtect, after(""), "as while an editor saves")
		assert.Equal(t, arch.ModeIgnore, after(head+"rules: [{mode: ignore}]"))
		assert.EqualValues(t, 2, failures.Load())
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(example), "nginx:1")
	f.Fuzz(func(t *testing.T, text []byte, image string) {
		policy, err := placement.Parse("p.yaml", text, placement.Options{})
		if err != nil {
			require.ErrorContains(t, err, "p.yaml")
			return
		}
		decider, _ := newDecider(t, policy)
		_, err = decider.Decide(t.Context(), archtest.Pod("p", image))
		require.NoError(t, err)
	})
}

func ExampleNew() {
	policy, _ := placement.New(placement.Spec{
		Images: []placement.Image{{Match: "shop/*", Platforms: []string{"linux/amd64", "linux/arm64"}}},
		Rules:  []placement.Rule{{Name: "payments", Namespaces: []string{"pay"}, Only: []string{"amd64"}}},
	}, placement.Options{})
	decider, _ := arch.NewDecider(new(archtest.Resolver), arch.DeciderOptions{Policy: policy})
	pod := archtest.Pod("ledger", "shop/ledger:3")
	pod.Namespace = "pay"

	decision, _ := decider.Decide(context.Background(), pod)
	fmt.Println(decision.Reason(arch.Platform{OS: "linux", Architecture: "arm64"}))
	// Output: rule payments allows only amd64; the node is linux/arm64
}
