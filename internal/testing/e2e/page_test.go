package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the simulator's page")

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openPage(t *testing.T, url string) browser {
	// Every name fails to resolve, so the page can get nothing from outside.
	opts := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(tc.Program(t, "chromium")), chromedp.WSURLReadTimeout(tc.Timeout),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*tc.Timeout)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, opts...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1360, 800), chromedp.Navigate(url))
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

func (b browser) eval(format string, args ...any) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	require.NoError(b.t, err)
	return value
}

func (b browser) sees(selector string, texts ...string) {
	b.t.Helper()
	tc.Eventually(b.t, func(c *assert.CollectT) {
		shown := b.eval("document.querySelector(%q)?.innerText", selector)
		for _, text := range texts {
			assert.Contains(c, shown, text)
		}
	})
}

// press uses the keyboard alone.
func (b browser) press(selector string) {
	b.t.Helper()
	b.eval("document.querySelector(%q).focus()", selector)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b browser) edit(button, from, to string) {
	b.t.Helper()
	b.press(button)
	require.Contains(b.t, b.eval("text.value"), from)
	b.eval("text.value = text.value.replace(%q, %q)", from, to)
	b.press("#apply")
}

func (b browser) shoot(name string) {
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		require.NoError(b.t, err)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		assert.Equal(b.t, fmt.Sprint(scheme == "light"), b.eval("getComputedStyle(document.querySelector('header')).backgroundColor == 'rgb(255, 255, 255)'"))
		if *screenshots != "" {
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o600))
		}
	}
}

func TestThePageInChromium(t *testing.T) {
	tc.Program(t, "chromium")
	address := tc.FreeAddress(t)
	server := tc.Run(t, tc.Binary(t, "simulator"), "serve", "--listen="+address)
	server.WaitForURL(t, "http://"+address+"/readyz")
	b := openPage(t, "http://"+address)
	b.sees("#status", "5 nodes · 11 pods · 1 without a node")
	b.sees("#detail", "checkout", "On graviton-", "4 of 4 nodes passed", "weight 5")
	b.eval("document.querySelector('.pod').focus()")
	b.do(chromedp.KeyEvent(kb.ArrowDown))
	b.sees("#detail", "billing", "On intel-", "2 refused", "shop/legacy:1")
	b.shoot("refusals")
	b.do(chromedp.KeyEvent(kb.ArrowUp))
	b.sees("#detail", "checkout")
	b.shoot("scores")
	saved, err := tc.Get(t.Context(), http.DefaultClient, "http://"+address+"/api/snapshot")
	require.NoError(t, err)

	b.edit("#open-config", "extenders:", "extenders: [\n")
	b.sees("#editor-error", "line ")
	b.shoot("editor")
	b.press("#discard")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.edit("#open-config", "predicates/arch", "predicates/always_true")
	b.sees("#status", "11 pods · 0 without a node")

	const script = `<script>window.ran=1</script><img src=x onerror="window.ran=1">`
	b.edit("#add-node", "arm64-1", "'"+script+"'")
	b.sees("#nodes", script)
	b.edit("#add-pod", "pod-1", "fresh")
	b.sees("#verdict", "On "+script)
	b.press("#definition summary")
	b.sees("#definition", "name: fresh", "kube-scheduler-simulator.sigs.k8s.io/extender-prioritize-result")
	assert.Equal(t, "undefined,0", b.eval("[String(window.ran), document.querySelectorAll('main img, main script').length]"))
	b.press("#delete-pod")
	b.press("[aria-label='Delete node batch']")
	b.sees("#status", "5 nodes · 11 pods")

	b.upload(saved)
	b.sees("#status", "5 nodes · 11 pods · 1 without a node")
	b.sees("#nodes", "batch")

	var many strings.Builder
	for i := range 4995 {
		fmt.Fprintf(&many, "---\n{apiVersion: v1, kind: Node, metadata: {name: n-%d, labels: {kubernetes.io/arch: %s}}, status: {capacity: {cpu: 8, memory: 32Gi, pods: 9}}}\n", i, []string{"amd64", "arm64"}[i%2])
	}
	b.edit("#add-node", "apiVersion: v1\nkind: Node", many.String()+"---\napiVersion: v1\nkind: ConfigMap")
	b.sees("#status", "5,000 nodes")
	b.edit("#add-pod", "shop/web", "shop/legacy")
	b.sees("#detail", "1 refused: Insufficient cpu", "2,500 of 4,998 nodes passed")
	b.shoot("large")
	b.do(chromedp.SendKeys(chromedp.CSS("#node-search"), "n-4994"))
	b.sees("#nodes", "n-4994")
	assert.Equal(t, "true", b.eval("document.querySelectorAll('*').length < 2000"), "only a page of each list is drawn")
	assert.Zero(t, server.Stop())
}
