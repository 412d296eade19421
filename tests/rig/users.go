package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// CertUser returns the configuration of a user with a client certificate.
func (c *Cluster) CertUser(name string, groups ...string) (*rest.Config, error) {
	pair, err := c.CA.Client(name, groups...)
	config := c.Anonymous()
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return config, err
}

// TokenUser returns the configuration of a service account with a new token, and makes the
// account if need be. Its user name is system:serviceaccount:NAMESPACE:NAME.
func (c *Cluster) TokenUser(ctx context.Context, namespace, name string) (*rest.Config, error) {
	accounts := c.Client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	token, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := c.Anonymous()
	config.BearerToken = token.Status.Token
	return config, nil
}

// Grant gives a user rights in every namespace, and returns once they hold.
func (c *Cluster) Grant(ctx context.Context, user string, rules ...rbacv1.PolicyRule) error {
	meta := metav1.ObjectMeta{GenerateName: "granted-"}
	role, err := c.Client.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = c.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: user}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if err := Until(ctx, func(ctx context.Context) error { return c.holds(ctx, user, rule) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) holds(ctx context.Context, user string, rule rbacv1.PolicyRule) error {
	spec := authorizationv1.SubjectAccessReviewSpec{User: user}
	if len(rule.NonResourceURLs) > 0 {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: rule.Verbs[0], Path: rule.NonResourceURLs[0]}
	} else {
		resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
		spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: resource, Subresource: subresource,
		}
		if len(rule.ResourceNames) > 0 {
			spec.ResourceAttributes.Name = rule.ResourceNames[0]
		}
	}
	review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		err = fmt.Errorf("%s does not yet have %v", user, rule)
	}
	return err
}

// Kubeconfig describes config as a kubeconfig whose cluster, user and context are all named "test".
func Kubeconfig(config *rest.Config) *clientcmdapi.Config {
	return &clientcmdapi.Config{
		CurrentContext: "test",
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		Clusters: map[string]*clientcmdapi.Cluster{"test": {
			Server: config.Host, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
			CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {
			Token: config.BearerToken, TokenFile: config.BearerTokenFile, Exec: config.ExecProvider,
			ClientCertificate: config.CertFile, ClientCertificateData: config.CertData,
			ClientKey: config.KeyFile, ClientKeyData: config.KeyData,
			Impersonate: config.Impersonate.UserName, ImpersonateGroups: config.Impersonate.Groups,
		}},
	}
}

// WriteKubeconfig writes or replaces a kubeconfig file in one step.
func WriteKubeconfig(path string, kubeconfig *clientcmdapi.Config) error {
	if err := clientcmd.WriteToFile(*kubeconfig, path+".new"); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// KubeconfigFile writes config to a new temporary kubeconfig file, and returns its path.
func KubeconfigFile(config *rest.Config) (string, error) {
	dir, err := TempDir("kubeconfig")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	return path, WriteKubeconfig(path, Kubeconfig(config))
}

// LoadKubeconfig reads a kubeconfig file into a configuration with no client-side rate limit.
func LoadKubeconfig(path string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err == nil {
		config.QPS = -1
	}
	return config, err
}
