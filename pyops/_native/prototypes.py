"""The result type and the argument types of each C function that Python calls."""

from ctypes import POINTER, c_char_p, c_int32, c_int64, c_void_p

_status = _int = c_int32
_ptr = c_void_p

PROTOTYPES: dict[str, tuple[type | None, list[type] | None]] = {
    "pyops_last_error": (c_char_p, []),
    "pyops_set_num_threads": (_status, [_int]),
    "pyops_get_num_threads": (_status, [_ptr]),
    "pyops_cuda_device_count": (_status, [_ptr]),
    "pyops_plan_destroy": (None, [_ptr]),
    "pyops_plan_scratch_size": (_status, [_ptr, _int, _ptr]),
    "pyops_private_plan": (_status, [c_char_p, c_int64, POINTER(_ptr)]),
    "pyops_private_plan_both_back_ends": (None, [_int]),
    "pyops_private_unchosen_kernels": (c_char_p, []),
    # These take only bytes and small ints, which ctypes passes fastest with no declared types.
    "pyops_private_call": (_status, None),
    "pyops_private_call_uploading": (_status, None),
    "pyops_private_call_with_list": (_status, None),
    "pyops_private_list_fits": (_int, None),
    "pyops_private_note_worker_process": (None, []),
    "pyops_private_xla_handler": (_ptr, [_ptr]),
    "pyops_private_cpu_isa": (_status, [_ptr]),
    "pyops_private_cuda_build": (c_char_p, []),
    "pyops_private_advise_huge_pages": (None, [_ptr, c_int64]),
    "pyops_private_numpy_allocator": (_ptr, [_ptr, c_int64, c_int64]),
    "pyops_private_numpy_allocator_name": (_ptr, []),
    "pyops_private_empty_cache": (None, []),
    "pyops_private_memory_limit": (_status, [_ptr]),
    "pyops_private_pretend_large": (None, [_int]),
    # Only a build with CUDA has the rest.
    "pyops_private_cuda_current_device": (_status, [_ptr]),
    "pyops_private_cuda_device_name": (_status, [_int, _ptr, c_int64]),
    "pyops_private_cuda_device_of": (_status, [_ptr, _ptr]),
    "pyops_private_cuda_synchronize": (_status, [_int]),
    "pyops_private_cuda_copy": (_status, [_int, _ptr, _ptr, _ptr, c_int64]),
    "pyops_private_cuda_upload": (_status, [_int, _ptr, _ptr, _ptr, c_int64]),
    "pyops_private_buffer_create": (_status, [_int, _ptr, c_int64, _ptr, _ptr]),
    "pyops_private_buffer_release": (None, [_ptr, _ptr, _int]),
    "pyops_private_stream_create": (_status, [_int, _ptr]),
    "pyops_private_stream_destroy": (_status, [_int, _ptr]),
    "pyops_private_stream_synchronize": (_status, [_int, _ptr]),
    "pyops_private_stream_wait": (_status, [_int, _ptr, _ptr]),
    "pyops_private_stream_is_capturing": (_status, [_int, _ptr, _ptr]),
    "pyops_private_stream_order": (_status, [_int, _ptr, _ptr]),
    "pyops_private_event_create": (_status, [_int, _ptr]),
    "pyops_private_event_destroy": (_status, [_int, _ptr]),
    "pyops_private_event_record": (_status, [_int, _ptr, _ptr]),
    "pyops_private_event_synchronize": (_status, [_int, _ptr]),
    "pyops_private_event_query": (_status, [_int, _ptr, _ptr]),
    "pyops_private_event_elapsed": (_status, [_int, _ptr, _ptr, _ptr]),
    "pyops_private_dlpack_setup": (None, [_ptr, _ptr]),
    "pyops_private_dlpack_export": (_status, [_ptr, _ptr, _int, _ptr, _ptr]),
    "pyops_private_dlpack_capsule_destructor": (None, [_ptr]),
}
