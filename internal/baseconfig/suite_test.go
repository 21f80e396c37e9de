package baseconfig_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestBaseConfig(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "BaseConfig")
}
