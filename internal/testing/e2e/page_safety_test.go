package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

// click uses the mouse, where the element is now. The second click of a double one has the count 2.
func (b browser) click(selector string, counts ...int) {
	b.t.Helper()
	place := b.eval("(e => (e.scrollIntoView({block: 'nearest'}), r = e.getBoundingClientRect(), [r.x + r.width/2, r.y + r.height/2]))(document.querySelector(%q))", selector)
	var x, y float64
	_, err := fmt.Sscanf(place, "%g,%g", &x, &y)
	require.NoError(b.t, err)
	for _, count := range counts {
		b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(count)))
	}
}

func (b browser) paste(button, text string) {
	b.t.Helper()
	b.press(button)
	b.eval("text.value = %q", text)
	b.press("#apply")
}

func (b browser) upload(content string) {
	b.t.Helper()
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#import-file"), []string{tc.WriteFile(b.t, "snapshot.json", content)}))
	b.sees("#question", "replaces the configuration")
	b.press("#replace")
}

func servePage(t *testing.T, args ...string) string {
	address := tc.FreeAddress(t)
	tc.Run(t, tc.Binary(t, "simulator"), append([]string{"serve", "--listen=" + address}, args...)...).WaitForURL(t, "http://"+address+"/readyz")
	return "http://" + address
}

func TestThePageIsSafeToUse(t *testing.T) {
	tc.Program(t, "chromium")
	url := servePage(t)
	b := openPage(t, url)
	const whole = "5 nodes · 11 pods · 1 without a node"
	b.sees("#status", whole)

	t.Log("a double click deletes one thing, and that can be undone")
	for selector, left := range map[string]string{"#delete-pod": "5 nodes · 10 pods", "#nodes .delete": "4 nodes"} {
		b.sees("#detail", "Delete")
		b.click(selector, 1, 2)
		b.sees("#status", left)
		b.sees("#notices", "Deleted the")
		b.press("#undo")
		b.sees("#status", whole)
	}

	t.Log("pending finds the pod without a node, whose result copies as JSON, and a reload keeps it")
	b.do(chromedp.SendKeys(chromedp.CSS("#pod-search"), "pending"))
	assert.Equal(t, "1", b.eval("document.querySelectorAll('.pod').length"))
	b.click(".pod", 1)
	b.sees("#detail", "clash", "extender-filter-result")
	b.eval("navigator.clipboard.writeText = async (text) => { window.copied = text }")
	b.click("[aria-label='Copy extender-filter-result']", 1)
	assert.True(t, json.Valid([]byte(b.eval("window.copied"))))
	assert.Contains(t, b.eval("window.copied"), "http://kubemoor/scheduler")
	b.do(chromedp.Reload())
	b.sees("#detail h2", "clash")

	t.Log("an edit that would undo another tab's is refused, and the draft is kept")
	b.press("#open-config")
	other := openPage(t, url)
	other.sees("#status", whole)
	other.edit("#open-config", "weight: 5", "weight: 9223372036854775807")
	other.sees("#detail", "weight 9223372036854")
	other.sees("#verdict", "On graviton-")
	b.eval("text.value = text.value.replace('weight: 5', 'weight: 1.5')")
	b.press("#apply")
	b.sees("#editor-error", "changed elsewhere")
	b.press("#apply")
	b.sees("#editor-error", "extenders[0].weight is 1.5, which is not a whole number")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.press("#open-config")
	assert.Contains(t, b.eval("text.value"), "weight: 1.5")
	b.do(chromedp.KeyEvent(kb.Escape))

	t.Log("a bad value is shown on its line, and another template keeps the draft")
	const long = "payments-reconciliation-worker-7d9f8c6b5d"
	deployment := func(memory string) string {
		return strings.Repeat("#\n", 70) + "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: " + long + "}\nspec:\n  replicas: 2\n  template:\n" +
			"    spec:\n      containers:\n      - image: registry.example/shop/web:1\n        resources: {requests: {memory: " + memory + "}}\n"
	}
	b.paste("#add-pod", deployment("64MB"))
	b.sees("#editor-error", "line 80", `requests.memory is "64MB"`)
	assert.Equal(t, "true", b.eval("text.scrollTop > 500 && text.value.slice(text.selectionStart, text.selectionEnd).includes('64MB')"))
	b.eval("(template.value = 'amd64 only', template.onchange())")
	assert.Regexp(t, "(?s)64MB.*shop/legacy", b.eval("text.value"))
	b.do(chromedp.KeyEvent(kb.Escape))

	t.Log("a changed Deployment replaces its pods, whose long names show whole")
	b.paste("#add-pod", deployment("64Mi"))
	b.sees("#status", "13 pods · 1 without")
	assert.Equal(t, "false", b.eval("[...document.querySelectorAll('.name, .chips button')].some((e) => e.scrollWidth > e.clientWidth)"))
	b.paste("#add-pod", deployment("900Gi"))
	b.sees("#status", "13 pods · 3 without")

	t.Log("a wrong file gets a plain message, which can be dismissed")
	b.upload(`{"kind": "SimulatorSnapshot", "pods": 7}`)
	b.sees("#problem", "snapshot.json was not imported", "pods must be a list, not a number")
	b.press("#dismiss")
	assert.Equal(t, "true", b.eval("problem.hidden"))
}

func TestThePageDuringARun(t *testing.T) {
	tc.Program(t, "chromium")
	// The extender answers one call for each value that it is sent.
	turns := make(chan struct{})
	extender := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-turns:
			_, _ = io.WriteString(w, "[]")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(extender.Close)
	config := tc.WriteFile(t, "config.yaml", "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+
		"extenders: [{urlPrefix: '"+extender.URL+"', prioritizeVerb: p, weight: 1, httpTimeout: 1h, nodeCacheCapable: true}]")
	url := servePage(t, "--config="+config, "-f", tc.WriteFile(t, "cluster.yaml", highlyAvailable(60, 50, 40)))
	b := openPage(t, url)
	b.sees("#status", "2,000 pods", "scheduling")
	b.press("#pods .more")
	for i := range 30 {
		turns <- struct{}{}
		row := ".pod:nth-child(" + strconv.Itoa(120+i) + ")"
		b.eval("(window.row = document.querySelector(%q)).key", row)
		b.click(row, 1)
		b.sees("#detail h2", b.eval("row.querySelector('b').innerText"))
		assert.Equal(t, "true", b.eval("document.activeElement === row && pods.scrollTop > 0 && pods.children.length == 201"), "the focus, the place and the length of the list")
	}

	snapshot, err := tc.Get(t.Context(), http.DefaultClient, url+"/api/snapshot")
	require.NoError(t, err)
	b.upload(snapshot)
	b.sees("#notices", "Scheduling is paused")
	b.do(chromedp.Navigate(servePage(t, "--snapshot="+tc.WriteFile(t, "snapshot.json", snapshot))))
	b.sees("#notices", "Scheduling is paused")
	close(turns)
	b.press("#continue")
	b.sees("#status", "2,000 pods · 0 without a node")
}
