package simulator_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/schedext/simulator"
)

func ask(handler http.Handler, method, url, body string, headers ...string) string {
	r := httptest.NewRequest(method, url, strings.NewReader(body))
	w := httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	handler.ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", w.Body)
}

func TestThePageGuardsItself(t *testing.T) {
	sim := newSimulator(t, "", node("a", ""))
	page := sim.Page(simulator.PageOptions{Hosts: []string{"sim.example"}})
	before := export(t, sim)
	for _, host := range []string{"localhost:1", "127.0.0.1", "[::1]:80", "SIM.example:8"} {
		assert.Contains(t, ask(page, "GET", "http://"+host+"/", ""), "200 <!doctype")
	}
	assert.Contains(t, ask(page, "GET", "http://localhost.example/api/state", ""), "403 ")
	for _, header := range [][]string{{"Origin", "http://localhost:2"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}} {
		assert.Contains(t, ask(page, "DELETE", "http://localhost:1/api/node?name=a", "", header...), "403 ")
	}
	for _, field := range []string{"caFile", "certFile", "keyFile"} {
		config := head + "extenders: [{urlPrefix: 'https://e', tlsConfig: {" + field + ": page_test.go}}]"
		assert.Contains(t, ask(page, "PUT", "http://localhost/api/config", config), "400 extenders[0].tlsConfig names a local file")
		snapshot := `{"apiVersion":"kubemoor/v1","kind":"SimulatorSnapshot","config":` + string(marshal(t, config)) + "}"
		assert.Contains(t, ask(page, "PUT", "http://localhost/api/snapshot", snapshot), "names a local file")
	}
	assert.Equal(t, before, export(t, sim))
}

func TestAnEditDoesNotWaitForAHangingExtender(t *testing.T) {
	sim := newSimulator(t, "extenders: [{urlPrefix: 'http://e', filterVerb: f, httpTimeout: 1h}]", node("a", "")+pod("p", "1", ""))
	called := make(chan struct{})
	sim.Handle("http://e", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { close(called); <-r.Context().Done() }))
	page := sim.Page(simulator.PageOptions{})
	go func() { _ = page.Start(t.Context()) }()
	<-called
	assert.Contains(t, ask(page, "GET", "http://localhost/api/state", ""), `"busy":true`)
	assert.Equal(t, "204 ", ask(page, "PUT", "http://localhost/api/config", head))
	require.Eventually(t, func() bool { return sim.Results()[0].Node == "a" }, time.Minute, time.Millisecond)
}

func TestTheRecorderPassesEverythingOn(t *testing.T) {
	const request, reply = `{ "pod": {"metadata":{"name":"p"}, "new":1}, "nodenames":["a","b"] }`, ` {"NodeNames": ["b"], "unknown": true} `
	extender := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != request {
			http.Error(w, "what?", http.StatusTeapot)
			return
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer extender.Close()
	config, err := simulator.ParseConfig(fmt.Appendf([]byte(head), "extenders: [{urlPrefix: %s/, filterVerb: a/f, nodeCacheCapable: true}]", extender.URL))
	require.NoError(t, err)
	dropped := 0
	recorder, err := simulator.NewRecorder(config, nil, simulator.RecorderOptions{OnDrop: func() { dropped++ }})
	require.NoError(t, err)
	url := recorder.Config("http://localhost/").Extenders[0].URLPrefix + "/a/f"
	assert.Equal(t, "418 what?\n", ask(recorder, "POST", url, "nonsense"))
	assert.Contains(t, ask(recorder, "POST", url+"/../other", request), "404 ")
	assert.Contains(t, ask(recorder, "POST", url, request, "Origin", "http://example.com"), "403 ")
	for dropped == 0 { // nothing reads the queue yet
		require.Equal(t, "200 "+reply, ask(recorder, "POST", url, request))
	}
	go func() { _ = recorder.Start(t.Context()) }()
	require.Eventually(t, func() bool { return len(recorder.Results()) == 1 }, time.Minute, time.Millisecond)
	page := recorder.Page(simulator.PageOptions{})
	assert.Regexp(t, `"offered":2,.*"passed":\["b"\].*extender-filter-result`, ask(page, "GET", "http://localhost/api/pod?name=p", ""))
	assert.Contains(t, ask(page, "GET", "http://localhost/api/state", ""), "1 calls were passed on without being recorded")
	assert.Contains(t, ask(page, "PUT", "http://localhost/api/config", head), "405 ")
}
