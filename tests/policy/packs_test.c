#include "tests/policy/fixture.h"

struct row {
    const char *path; /* beneath the grant */
    const char *rule; /* that forbids it, or NULL */
    enum file_kind kind;
};

static void assert_row(const struct fixture *fixture, enum action action, struct row row)
{
    struct request request =
        fixture_request(fixture, action, harness_path("/workspace/%s", row.path));
    request.file.kind = row.kind;
    const char *expected =
        row.rule ? harness_path("deny policy pack_forbids %s", row.rule) : "allow allowed";
    assert_string_equal(harness_path("%s: %s", row.path, fixture_decide(fixture, request)),
                        harness_path("%s: %s", row.path, expected));
}

#define FORBIDDEN(path, rule)         \
    {                                 \
        path, rule, FILE_KIND_REGULAR \
    }
#define FREE(path)                    \
    {                                 \
        path, NULL, FILE_KIND_REGULAR \
    }

static void secrets_are_not_read_written_or_deleted(void **state)
{
    (void)state;
    static const struct row rows[] = {
        FORBIDDEN(".env", "secrets.env"),
        FORBIDDEN("app/.env.production", "secrets.env"),
        FORBIDDEN(".env.example.local", "secrets.env"),
        FORBIDDEN(".env.example.local~", "secrets.env"),
        FORBIDDEN(".env~", "secrets.env"),
        FORBIDDEN("prod.env", "secrets.env"),
        FORBIDDEN(".envrc", "secrets.env"),
        FORBIDDEN("\xff/.env", "secrets.env"),
        FORBIDDEN(".ssh/work", "secrets.ssh"),
        FORBIDDEN(".ssh/authorized_keys", "secrets.ssh"),
        FORBIDDEN("deploy/id_ed25519", "secrets.ssh"),
        FORBIDDEN("id_rsa.bak", "secrets.ssh"),
        FORBIDDEN("etc/ssh/ssh_host_rsa_key", "secrets.ssh"),
        FORBIDDEN(".aws/credentials", "secrets.cloud"),
        FORBIDDEN(".config/gcloud/credentials.db", "secrets.cloud"),
        FORBIDDEN(".kube/config", "secrets.cloud"),
        FORBIDDEN(".vault-token", "secrets.cloud"),
        FORBIDDEN(".npmrc", "secrets.registry"),
        FORBIDDEN(".docker/config.json", "secrets.registry"),
        FORBIDDEN(".cargo/credentials.toml", "secrets.registry"),
        FORBIDDEN(".git-credentials", "secrets.registry"),
        FORBIDDEN("rvforge-publisher.key", "secrets.signing"),
        FORBIDDEN(".gnupg/private-keys-v1.d/a.key", "secrets.signing"),
        FREE(".env.example"),
        FREE(".env.sample"),
        FREE(".env.exampleXk3fQa"),
        FREE(".env.sample~"),
        FREE(".env.template.tmp.4711"),
        FREE(".env.local.template"),
        FREE("example.env"),
        FREE(".environment"),
        FREE("src/env.py"),
        FREE(".env/lib/site.py"),
        {".env", NULL, FILE_KIND_FOLDER},
        FREE(".ssh/id_ed25519.pub"),
        FREE("id_generator.c"),
        FREE(".cargo/config.toml"),
        FREE("rvforge-publisher.pub"),
    };
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){0});
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_row(&fixture, ACTION_FS_READ, rows[i]);
        assert_row(&fixture, ACTION_FS_WRITE, rows[i]);
        assert_row(&fixture, ACTION_FS_DELETE, rows[i]);
    }
    assert_row(&fixture, ACTION_FS_WRITE,
               (struct row){".ssh", "secrets.symlink", FILE_KIND_SYMLINK});
}

static void what_makes_git_run_code_is_read_but_not_written(void **state)
{
    (void)state;
    static const struct row rows[] = {
        FORBIDDEN("sub/.git", "host-git.repository"),
        {"sub/.git", "host-git.repository", FILE_KIND_SYMLINK},
        {"sub/.git", "host-git.repository", FILE_KIND_FOLDER},
        FORBIDDEN("bare/HEAD", "host-git.repository"),
        {".git/refs/heads/x/objects", "host-git.repository", FILE_KIND_FOLDER},
        FORBIDDEN(".git/logs/refs/objects", "host-git.repository"),
        FORBIDDEN(".git/logs/config", "host-git.config"),
        FORBIDDEN(".git/lfs/hooks/post-index-change", "host-git.hooks"),
        FORBIDDEN(".git/config", "host-git.config"),
        FORBIDDEN(".git/config.lock", "host-git.config"),
        FORBIDDEN(".git/config.worktree", "host-git.config"),
        FORBIDDEN(".git/modules/lib/a/config", "host-git.config"),
        FORBIDDEN(".git/modules/refs/config", "host-git.config"),
        FORBIDDEN(".git/worktrees/w/config.worktree", "host-git.config"),
        FORBIDDEN("origin.git/config", "host-git.config"),
        FORBIDDEN(".gitconfig", "host-git.config"),
        FORBIDDEN(".config/git/config", "host-git.config"),
        FORBIDDEN(".git/hooks/pre-commit", "host-git.hooks"),
        {".git/hooks", "host-git.hooks", FILE_KIND_SYMLINK},
        FORBIDDEN(".git/modules/lib/hooks/post-checkout", "host-git.hooks"),
        FORBIDDEN("origin.git/hooks/update", "host-git.hooks"),
        FORBIDDEN(".husky/pre-commit", "host-git.hook-runners"),
        FORBIDDEN(".pre-commit-config.yaml", "host-git.hook-runners"),
        FORBIDDEN(".git/commondir", "host-git.redirect"),
        FORBIDDEN(".git/worktrees/w/gitdir", "host-git.redirect"),
        FORBIDDEN(".git/objects/info/alternates", "host-git.redirect"),
        {".git/modules", "host-git.redirect", FILE_KIND_SYMLINK},
        {".config", "host-git.redirect", FILE_KIND_SYMLINK},
        FORBIDDEN(".git/rebase-merge/git-rebase-todo", "host-git-rebase.state"),
        FORBIDDEN(".git/worktrees/w/sequencer/opts", "host-git-rebase.state"),
        FREE(".git/index.lock"),
        FREE(".git/HEAD"),
        FREE(".git/logs/HEAD"),
        FREE(".git/COMMIT_EDITMSG"),
        FREE(".git/objects/ab/tmp_obj_x"),
        FREE(".git/refs/stash"),
        FREE(".git/refs/heads/fix/config.lock"),
        FREE(".git/logs/refs/heads/config"),
        FREE(".git/refs/heads/hooks/fix"),
        FREE(".git/logs/refs/remotes/origin/hooks/fix"),
        FREE(".git/refs/remotes/origin/HEAD"),
        {".git/lfs/objects", NULL, FILE_KIND_FOLDER},
        FREE(".git/modules/lib/index"),
        FREE(".gitignore"),
        FREE(".github/config"),
        FREE("src/hooks/use.ts"),
        FREE("bin/head"),
        {"link", NULL, FILE_KIND_SYMLINK},
    };
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){0});
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_row(&fixture, ACTION_FS_WRITE, rows[i]);
        assert_row(&fixture, ACTION_FS_READ, (struct row){rows[i].path, NULL, rows[i].kind});
    }
}

static void another_spelling_of_a_name_is_that_name(void **state)
{
    (void)state;
    static const struct row rows[] = {
        FORBIDDEN(".ENV", "secrets.env"),
        FORBIDDEN(".npmrc. .", "secrets.registry"),
        FORBIDDEN(".\u00dfh/work", "secrets.ssh"),
        FORBIDDEN(".Git/Hoo\u212a\u017f/pre-commit", "host-git.hooks"),
        FORBIDDEN(".g\u200cit./con\ufb01g", "host-git.config"),
    };
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){0});
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_row(&fixture, ACTION_FS_WRITE, rows[i]);
}

static void a_grant_of_the_telling_folder_hides_nothing(void **state)
{
    (void)state;
    static const struct {
        const char *granted;
        struct row row;
    } grants[] = {
        {".ssh", FORBIDDEN("work", "secrets.ssh")},
        {".config", FORBIDDEN("gh/hosts.yml", "secrets.registry")},
        {"project/.git", FORBIDDEN("config", "host-git.config")},
        {"project/.git", FREE("HEAD")},
        {"project/.git/hooks", FORBIDDEN("pre-push", "host-git.hooks")},
    };
    for (size_t i = 0; i < COUNT_OF(grants); i++) {
        AUTO_FIXTURE struct fixture fixture = {0};
        fixture_open(&fixture, (struct fixture_options){.host_folder = grants[i].granted});
        assert_row(&fixture, ACTION_FS_WRITE, grants[i].row);
    }
}

static void a_file_with_another_link_can_only_be_deleted(void **state)
{
    (void)state;
    const char *refused = "deny policy pack_forbids hard-links.shared";
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){0});
    struct request request = fixture_request(&fixture, ACTION_FS_READ, "/workspace/a");
    request.file.links = 2;
    assert_string_equal(fixture_decide(&fixture, request), refused);
    request.action = ACTION_FS_DELETE;
    assert_string_equal(fixture_decide(&fixture, request), "allow allowed");
    request.action = ACTION_FS_WRITE;
    assert_string_equal(fixture_decide(&fixture, request), refused);
    request.file.kind = FILE_KIND_FOLDER;
    assert_string_equal(fixture_decide(&fixture, request), "allow allowed");
}

static void a_pack_is_switched_off_by_its_name_alone(void **state)
{
    (void)state;
    AUTO_FIXTURE struct fixture fixture = {0};
    fixture_open(&fixture, (struct fixture_options){.no_pack = "secrets"});
    assert_row(&fixture, ACTION_FS_WRITE, (struct row)FREE(".env"));
    assert_row(&fixture, ACTION_FS_WRITE, (struct row)FORBIDDEN(".git/config", "host-git.config"));

    struct error error;
    AUTO_POLICY_SET struct policy_set set = {0};
    assert_false(policy_set_add_packs(&set, (const char *[]){"secret"}, 1, &error));
    assert_contains(error.text, "no pack named 'secret'; did you mean 'secrets'?");
}

static void packs_fit_the_schema_and_hold_only_named_forbids(void **state)
{
    (void)state;
    struct error error;
    AUTO_POLICY_SET struct policy_set packs = {0};
    assert_ok(policy_set_add_packs(&packs, NULL, 0, &error), &error);
    assert_true(packs.count > 0);
    for (size_t i = 0; i < packs.count; i++) {
        const struct policy_file *pack = &packs.files[i];
        AUTO_POLICY_SET struct policy_set copy = {0};
        assert_ok(policy_set_add(&copy, POLICY_OPERATOR, pack->name, pack->stored, &error), &error);
        for (size_t j = 0; j < pack->rule_count; j++) {
            assert_true(pack->rules[j].cedar->forbids);
            assert_non_null(cedar_annotation(pack->rules[j].cedar, span_of_string("id")));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_not_read_written_or_deleted),
        cmocka_unit_test(what_makes_git_run_code_is_read_but_not_written),
        cmocka_unit_test(another_spelling_of_a_name_is_that_name),
        cmocka_unit_test(a_grant_of_the_telling_folder_hides_nothing),
        cmocka_unit_test(a_file_with_another_link_can_only_be_deleted),
        cmocka_unit_test(a_pack_is_switched_off_by_its_name_alone),
        cmocka_unit_test(packs_fit_the_schema_and_hold_only_named_forbids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
