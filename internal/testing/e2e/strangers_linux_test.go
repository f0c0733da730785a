package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

func reviewOf(t *testing.T, pod *v1.Pod) string {
	text, err := json.Marshal(pod)
	require.NoError(t, err)
	return fmt.Sprintf(`{"request":{"uid":"1","operation":"CREATE","namespace":"default","kind":{"kind":"Pod"},"object":%s}}`, text)
}

// postBody returns the reply's status and the start of its body, or the error.
func postBody(t *testing.T, client *http.Client, url string, body io.Reader, size int64) string {
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, body)
	req.ContentLength = size
	resp, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	start, _ := io.ReadAll(io.LimitReader(resp.Body, 500))
	return fmt.Sprint(resp.StatusCode, " ", string(start))
}

func postText(t *testing.T, client *http.Client, url, text string) string {
	return postBody(t, client, url, strings.NewReader(text), int64(len(text)))
}

// stallingReader ends a body that has sent something by sending nothing more until the test ends.
type stallingReader struct {
	t       *testing.T
	stalled func()
}

func (s stallingReader) Read([]byte) (int, error) {
	s.stalled()
	<-s.t.Context().Done()
	return 0, io.ErrUnexpectedEOF
}

// stallUpload declares one size and sends less. It returns once that much has left.
func stallUpload(t *testing.T, client *http.Client, url string, declared int64, sent string) {
	stalled := make(chan struct{})
	done := sync.OnceFunc(func() { close(stalled) })
	go func() {
		defer done()
		postBody(t, client, url, io.MultiReader(strings.NewReader(sent), stallingReader{t, done}), declared)
	}()
	<-stalled
}

func atOnce(count int, do func(i int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { do(i) })
	}
	group.Wait()
}

// TestLimitsOnStrangers has the costs that any pod's author, or any caller, can cause.
func TestLimitsOnStrangers(t *testing.T) {
	if !*release {
		t.Skip("it needs -release")
	}
	tc.ReleaseBinary(t, "webhook")
	tc.ReleaseBinary(t, "extender")
	files := tc.NewTLS(t)
	client := files.Client()
	healthy := registrytest.Start(registrytest.Options{})
	defer healthy.Close()
	ordinary := reviewOf(t, archtest.Pod("p", tc.Push(t, healthy.Pusher, "app", "linux/amd64")))
	startWebhook := func(t *testing.T, flags ...string) (url string) {
		p, base := startCapped(t, "webhook", 512, append(append(flags, files.Flags()...), "--insecure-registry="+healthy.Host)...)
		t.Cleanup(func() { assertPeak(t, p, 512) })
		return base + "/mutate"
	}
	stillServes := func(t *testing.T, url string) {
		assert.Regexp(t, `^200 .*"allowed":true,"patch"`, postText(t, client, url, ordinary))
	}

	t.Run("ten registries trickle the largest indexes", func(t *testing.T) {
		index := `{"manifests":[` + strings.Repeat(`{"mediaType":"`+strings.Repeat("x", 200)+`"},`, 19_000) + `{"platform":{"architecture":"amd64"}}]}`
		var hosts, flags []string
		for range 10 {
			reg := registrytest.Start(registrytest.Options{})
			defer reg.Close()
			reg.SetFault(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				_, _ = io.WriteString(w, index[:len(index)-1])
				registrytest.Delay(time.Second)(w, r, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "}") }))
			})
			hosts = append(hosts, reg.Host)
			flags = append(flags, "--insecure-registry="+reg.Host)
		}
		url := startWebhook(t, append(flags, "--patience=1m")...)
		atOnce(320, func(i int) {
			assert.Regexp(t, "^200 ", postText(t, client, url, reviewOf(t, archtest.Pod("p", fmt.Sprint(hosts[i%10], "/app:", i)))))
		})
		stillServes(t, url)
	})
	t.Run("pods name 50,000 images that never resolve", func(t *testing.T) {
		hanging := registrytest.Start(registrytest.Options{})
		defer hanging.Close()
		hanging.SetFault(registrytest.Hang)
		url := startWebhook(t, "--insecure-registry="+hanging.Host)
		atOnce(200, func(i int) {
			var images []string
			for j := range 250 {
				images = append(images, hanging.Image(fmt.Sprint("app", i, ":", j)))
			}
			assert.Regexp(t, "^200 ", postText(t, client, url, reviewOf(t, archtest.Pod("p", images...))))
		})
		stillServes(t, url)
	})
	t.Run("400 uploads of 1 MiB stall", func(t *testing.T) {
		url := startWebhook(t)
		sent := strings.Repeat(" ", 1<<20-1)
		atOnce(400, func(int) { stallUpload(t, client, url, 1<<20, sent) })
		stillServes(t, url)
	})
	t.Run("400 reviews unfold into many objects", func(t *testing.T) {
		url := startWebhook(t)
		body := strings.Replace(ordinary, `"containers":[`, `"tolerations":[`+strings.Repeat("{},", 40_000)+`{}],"containers":[`, 1)
		atOnce(400, func(int) { assert.Regexp(t, "^200 ", postText(t, client, url, body)) })
	})
	t.Run("pods name 600 Secrets of 1 MiB", func(t *testing.T) {
		cluster := tc.Start(t)
		var logins []string
		for i := range 100 {
			logins = append(logins, fmt.Sprintf(`"r%d.example":{"username":"u","password":%q}`, i, strings.Repeat("x", 10_000)))
		}
		data := map[string][]byte{v1.DockerConfigJsonKey: []byte(`{"auths":{` + strings.Join(logins, ",") + `}}`)}
		var reviews []string
		for i := range 600 {
			secret := &v1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)}, Type: v1.SecretTypeDockerConfigJson, Data: data}
			_, err := cluster.Client.CoreV1().Secrets("default").Create(t.Context(), secret, metav1.CreateOptions{})
			require.NoError(t, err)
			pod := archtest.Pod("p", healthy.Image("app"))
			pod.Spec.ImagePullSecrets = []v1.LocalObjectReference{{Name: secret.Name}}
			reviews = append(reviews, reviewOf(t, pod))
		}
		url := startWebhook(t, "--kubeconfig="+cluster.Kubeconfig, "--patience=1m")
		for batch := range slices.Chunk(reviews, 100) {
			atOnce(len(batch), func(i int) { assert.Regexp(t, "^200 ", postText(t, client, url, batch[i])) })
		}
	})
	t.Run("a stalled upload does not block the extender's large requests", func(t *testing.T) {
		p, base := startCapped(t, "extender", 1024, files.Flags()...)
		url := base + "/scheduler/predicates/always_true"
		stallUpload(t, client, url, 256<<20, strings.Repeat(" ", 8<<20))
		body, size := repeated{`{"Pod":{},"Nodes":{"items":[`, `{"x":"` + strings.Repeat("x", 10<<10) + `"},`, 10_000, "{}]}}"}.reader()
		assert.Regexp(t, `^200 {"Nodes"`, postBody(t, client, url, body, size))
		assertPeak(t, p, 1024)
	})
}
