// SPDX-License-Identifier: GPL-2.0
/* Shims for a file system over the page cache. */

#include <linux/cred.h>
#include <linux/fadvise.h>
#include <linux/falloc.h>
#include <linux/filelock.h>
#include <linux/fs.h>
#include <linux/fs_context.h>
#include <linux/mm.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/pagemap.h>
#include <linux/posix_acl.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <linux/statfs.h>
#include <linux/uuid.h>
#include <linux/vmstat.h>

static const int MAPLE_RS_CONST_ACL_TYPE_ACCESS = ACL_TYPE_ACCESS;
static const int MAPLE_RS_CONST_ACL_TYPE_DEFAULT = ACL_TYPE_DEFAULT;
static const int MAPLE_RS_CONST_FALLOC_FL_KEEP_SIZE = FALLOC_FL_KEEP_SIZE;
static const int MAPLE_RS_CONST_FALLOC_FL_PUNCH_HOLE = FALLOC_FL_PUNCH_HOLE;
static const int MAPLE_RS_CONST_FALLOC_FL_ZERO_RANGE = FALLOC_FL_ZERO_RANGE;
static const fmode_t MAPLE_RS_CONST_FMODE_CAN_ODIRECT = FMODE_CAN_ODIRECT;
static const int MAPLE_RS_CONST_POSIX_FADV_DONTNEED = POSIX_FADV_DONTNEED;
static const int MAPLE_RS_CONST_POSIX_FADV_WILLNEED = POSIX_FADV_WILLNEED;
static const unsigned long MAPLE_RS_CONST_SB_NOSEC = SB_NOSEC;
static const unsigned long MAPLE_RS_CONST_SB_POSIXACL = SB_POSIXACL;

void maple_rs_helper_fc_set_ops(struct fs_context *fc, const struct fs_context_operations *ops)
{
	fc->ops = ops;
}

void **maple_rs_helper_fc_private(struct fs_context *fc)
{
	return &fc->fs_private;
}

struct super_block *maple_rs_helper_fc_super(struct fs_context *fc)
{
	return fc->root->d_sb;
}

void maple_rs_helper_fc_error(struct fs_context *fc, const char *message)
{
	errorfc(fc, "%s", message);
}

const char *maple_rs_helper_fs_param_key(struct fs_parameter *param)
{
	return param->key;
}

const char *maple_rs_helper_fs_param_string(struct fs_parameter *param)
{
	return param->type == fs_value_is_string ? param->string : NULL;
}

void maple_rs_helper_seq_show_option(struct seq_file *m, const char *name, const char *value)
{
	seq_show_option(m, name, value);
}

int maple_rs_helper_kern_path_folder(const char *name, struct path *path)
{
	return kern_path(name, LOOKUP_FOLLOW | LOOKUP_DIRECTORY, path);
}

struct mnt_idmap *maple_rs_helper_mnt_idmap(struct vfsmount *mnt)
{
	return mnt_idmap(mnt);
}

const struct cred *maple_rs_helper_current_cred(void)
{
	return current_cred();
}

kuid_t maple_rs_helper_current_fsuid(void)
{
	return current_fsuid();
}

kgid_t maple_rs_helper_current_fsgid(void)
{
	return current_fsgid();
}

kuid_t maple_rs_helper_make_current_kuid(uid_t uid)
{
	return make_kuid(current_user_ns(), uid);
}

kgid_t maple_rs_helper_make_current_kgid(gid_t gid)
{
	return make_kgid(current_user_ns(), gid);
}

void maple_rs_helper_super_set_random_uuid(struct super_block *sb)
{
	uuid_t uuid;

	uuid_gen(&uuid);
	super_set_uuid(sb, uuid.b, sizeof(uuid));
}

/* Freeze protection for writes that another thread does. As for AIO, lockdep is not to see it held. */
bool maple_rs_helper_sb_start_delegated_write(struct super_block *sb, bool wait)
{
	if (!sb_start_write_trylock(sb)) {
		if (!wait)
			return false;
		sb_start_write(sb);
	}
	__sb_writers_release(sb, SB_FREEZE_WRITE);
	return true;
}

void maple_rs_helper_sb_end_delegated_write(struct super_block *sb)
{
	__sb_writers_acquired(sb, SB_FREEZE_WRITE);
	sb_end_write(sb);
}

umode_t maple_rs_helper_inode_mode(struct inode *inode)
{
	return READ_ONCE(inode->i_mode);
}

void maple_rs_helper_lockdep_annotate_inode_mutex_key(struct inode *inode)
{
	lockdep_annotate_inode_mutex_key(inode);
}

int maple_rs_helper_posix_acl_create(struct inode *dir, umode_t *mode, struct posix_acl **default_acl,
				     struct posix_acl **acl)
{
	return posix_acl_create(dir, mode, default_acl, acl);
}

int maple_rs_helper_posix_acl_chmod(struct mnt_idmap *idmap, struct dentry *dentry, umode_t mode)
{
	return posix_acl_chmod(idmap, dentry, mode);
}

void maple_rs_helper_posix_acl_release(struct posix_acl *acl)
{
	posix_acl_release(acl);
}

int maple_rs_helper_inode_mode_from_acl(struct mnt_idmap *idmap, struct inode *inode,
					struct posix_acl **acl)
{
#ifdef CONFIG_FS_POSIX_ACL
	return posix_acl_update_mode(idmap, inode, &inode->i_mode, acl);
#else
	return -EOPNOTSUPP;
#endif
}

void maple_rs_helper_inode_set_acl(struct inode *inode, int type, struct posix_acl *acl)
{
#ifdef CONFIG_FS_POSIX_ACL
	set_cached_acl(inode, type, acl);
#endif
}

bool maple_rs_helper_inode_has_acl(struct inode *inode, int type)
{
#ifdef CONFIG_FS_POSIX_ACL
	return type == ACL_TYPE_ACCESS ? READ_ONCE(inode->i_acl) : READ_ONCE(inode->i_default_acl);
#else
	return false;
#endif
}

bool maple_rs_helper_dir_emit_dots(struct file *file, struct dir_context *ctx)
{
	return dir_emit_dots(file, ctx);
}

bool maple_rs_helper_dir_emit_mode(struct dir_context *ctx, const char *name, int length, u64 ino,
				   umode_t mode)
{
	return dir_emit(ctx, name, length, ino, fs_umode_to_dtype(mode));
}

void maple_rs_helper_inode_lock(struct inode *inode)
{
	inode_lock(inode);
}

void maple_rs_helper_inode_unlock(struct inode *inode)
{
	inode_unlock(inode);
}

void maple_rs_helper_inode_touch(struct inode *inode)
{
	inode_set_mtime_to_ts(inode, inode_set_ctime_current(inode));
}

void maple_rs_helper_file_accessed(struct file *file)
{
	file_accessed(file);
}

ssize_t maple_rs_helper_generic_write_sync(struct kiocb *iocb, ssize_t count)
{
	return generic_write_sync(iocb, count);
}

struct file *maple_rs_helper_get_file(struct file *file)
{
	return get_file(file);
}

void maple_rs_helper_init_sync_kiocb(struct kiocb *iocb, struct file *file)
{
	init_sync_kiocb(iocb, file);
}

void maple_rs_helper_release_fault_lock(struct vm_fault *vmf)
{
	release_fault_lock(vmf);
}

void maple_rs_helper_count_major_fault(void)
{
	count_vm_event(PGMAJFAULT);
}

void maple_rs_helper_mapping_forbid_io_in_reclaim(struct address_space *mapping)
{
	mapping_set_gfp_mask(mapping, mapping_gfp_constraint(mapping, ~(__GFP_IO | __GFP_FS)));
}

/* For a thread that cleans pages by dirtying those of another file system. */
unsigned int maple_rs_helper_stacked_io_begin(void)
{
	return memalloc_flags_save(PF_MEMALLOC_NOIO | PF_LOCAL_THROTTLE);
}

void maple_rs_helper_stacked_io_end(unsigned int flags)
{
	memalloc_flags_restore(flags);
}

struct workqueue_struct *maple_rs_helper_alloc_reclaim_workqueue(const char *name)
{
	return alloc_workqueue("%s", WQ_UNBOUND | WQ_MEM_RECLAIM, 0, name);
}

void maple_rs_helper_init_work_onstack(struct work_struct *work, work_func_t func)
{
	INIT_WORK_ONSTACK(work, func);
}

void maple_rs_helper_destroy_work_on_stack(struct work_struct *work)
{
	destroy_work_on_stack(work);
}

/* A super_operations::freeze_super. Rust sees the enum as an integer, a type that CFI would refuse. */
int maple_rs_helper_freeze_super_for_kernel(struct super_block *sb, enum freeze_holder who,
					    const void *owner)
{
	return who & FREEZE_HOLDER_KERNEL ? freeze_super(sb, who, owner) : -EOPNOTSUPP;
}
