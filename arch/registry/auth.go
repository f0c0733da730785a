package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/kubemoor/kubemoor/arch"
)

// maxTokenBytes bounds what a session holds; tokens with a certificate chain take about 3 KiB.
const maxTokenBytes = 16 << 10

var (
	bearerChallenge = regexp.MustCompile(`(?i)(?:^|,)\s*bearer\s+(.*)`)
	challengeParam  = regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)
)

// answer gives the Authorization header that meets the challenge of a 401.
func (s *session) answer(ctx context.Context, refusal reply, c arch.Credential) (string, error) {
	if c.RegistryToken != "" {
		return "Bearer " + c.RegistryToken, nil
	}
	for _, header := range refusal.header.Values("WWW-Authenticate") {
		if m := bearerChallenge.FindStringSubmatch(header); m != nil {
			return s.token(ctx, parameters(m[1]), c)
		}
	}
	if authorization := basic(c); authorization != "" {
		return authorization, nil
	}
	return "", s.denied()
}

func parameters(challenge string) map[string]string {
	params := map[string]string{}
	for _, m := range challengeParam.FindAllStringSubmatch(challenge, 16) {
		// A later realm belongs to another challenge in the same header.
		if name := strings.ToLower(m[1]); params[name] == "" {
			params[name] = strings.ReplaceAll(m[2], `\`, "") + m[3]
		}
	}
	return params
}

func basic(c arch.Credential) string {
	if c.Username == "" && c.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
}

// token asks the challenge's realm for a bearer token.
func (s *session) token(ctx context.Context, challenge map[string]string, c arch.Credential) (string, error) {
	realm, err := url.Parse(challenge["realm"])
	if err != nil || realm.Host == "" {
		return "", fmt.Errorf("%w: %s names no usable token realm", arch.ErrUnavailable, s.host)
	}
	values := realm.Query()
	values.Set("scope", cmp.Or(challenge["scope"], "repository:"+s.repository+":pull"))
	if service := challenge["service"]; service != "" {
		values.Set("service", service)
	}
	var r reply
	if c.IdentityToken != "" {
		values.Set("grant_type", "refresh_token")
		values.Set("refresh_token", c.IdentityToken)
		values.Set("client_id", "kubemoor")
		r, err = s.client.send(ctx, http.MethodPost, realm, "", values)
	} else {
		realm.RawQuery = values.Encode()
		r, err = s.client.send(ctx, http.MethodGet, realm, basic(c), nil)
	}
	if err != nil {
		return "", err
	}
	if r.status == http.StatusBadRequest { // OAuth's answer to a bad grant
		return "", s.denied()
	}
	if err := s.check(r); err != nil {
		return "", err
	}
	var body struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	err = json.Unmarshal(r.body, &body)
	token := cmp.Or(body.AccessToken, body.Token)
	if err != nil || token == "" || len(token) > maxTokenBytes {
		return "", fmt.Errorf("%w: the token realm of %s sent no usable token", arch.ErrUnavailable, s.host)
	}
	return "Bearer " + token, nil
}
