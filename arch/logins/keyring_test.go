package logins

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
)

func TestMatching(t *testing.T) {
	entries := map[string]authEntry{}
	for _, key := range []string{
		"r.example", "https://r.example/v2/team", "http://r.example/team/app", "*.example", "r.example:5000", "app*.k8s.test", "https://index.docker.io/v1/", "docker.io/shop",
	} {
		entries[key] = authEntry{Username: key}
	}
	k, err := newKeyring(entries)
	require.NoError(t, err)
	for image, want := range map[string]string{
		"r.example/team/app:1":    "http://r.example/team/app https://r.example/v2/team r.example *.example",
		"r.example/other":         "r.example *.example",
		"r.example:5000/team/app": "r.example:5000",
		"a.b.example/app":         "",
		"r.example.evil.test/app": "",
		"evil.test/r.example/app": "",
		"apps.k8s.test/x":         "app*.k8s.test",
		"nginx":                   "https://index.docker.io/v1/",
		"index.docker.io/shop/x":  "docker.io/shop https://index.docker.io/v1/",
	} {
		var got []string
		for _, c := range k.lookUp(image) {
			got = append(got, c.Username)
		}
		assert.Equal(t, want, strings.Join(got, " "), image)
	}
}

func FuzzPullSecret(f *testing.F) {
	f.Add(`{"auths":{"r.example":{"auth":"dTpw"},"[":{"username":"u"}}}`, false)
	f.Add(`{"https://r.example/v1":{"password":"s3cret","auth":"s3cret"}}`, true)
	f.Add("\ufeff{\"auths\":\r\ns3cret", false)
	f.Fuzz(func(t *testing.T, text string, old bool) {
		secret := &v1.Secret{Type: v1.SecretTypeDockerConfigJson, Data: map[string][]byte{v1.DockerConfigJsonKey: []byte(text), v1.DockerConfigKey: []byte(text)}}
		if old {
			secret.Type = v1.SecretTypeDockercfg
		}
		k, err := parseSecret(secret)
		k.lookUp("r.example/app")
		if err != nil {
			require.Regexp(t, `^(line \d+ (is not valid JSON|has a value of the wrong type)|an "auth" value is not USER:PASSWORD in base64|a login is larger than the limit of 16 KiB|it is (not text|larger).*)$`,
				fmt.Sprint(err), "an error is one of a few fixed texts, and so quotes nothing")
		}
	})
}
