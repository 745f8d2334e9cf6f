// A stand-in for Level Zero's loader, built on the real header. Before its Arc GPUs it shows the
// processor's own graphics, which LibTorch passes over (c10/xpu/XPUFunctions.cpp).
#include <level_zero/ze_api.h>

#include <array>
#include <cstdio>
#include <iterator>

#include "tests/standins/gpu_cards.h"

// NOLINTBEGIN(readability-identifier-naming)
struct _ze_device_handle_t {  // NOLINT(bugprone-reserved-identifier): the header's name
  int card = -1;
};

ze_result_t zeInit(ze_init_flags_t /*flags*/) { return ZE_RESULT_SUCCESS; }

ze_result_t zeDriverGet(uint32_t* pCount, ze_driver_handle_t* /*phDrivers*/) {
  *pCount = 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t /*hDriver*/, uint32_t* pCount,
                        ze_device_handle_t* phDevices) {
  static std::array<_ze_device_handle_t, 11> handles;
  *pCount = static_cast<uint32_t>(standin::cards().size() + 1);
  for (size_t i = 0; phDevices != nullptr && i < *pCount; ++i) {
    if (i > 0) handles.at(i).card = standin::cards()[i - 1] - '0';
    phDevices[i] = &handles.at(i);
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t hDevice,
                                  ze_device_properties_t* pDeviceProperties) {
  auto& properties = *pDeviceProperties;
  if (properties.stype != ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .type = ZE_DEVICE_TYPE_GPU};
  if (hDevice->card < 0) properties.flags = ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;
  properties.uuid.id[ZE_MAX_DEVICE_UUID_SIZE - 1] = static_cast<uint8_t>(hDevice->card);
  std::snprintf(std::data(properties.name), std::size(properties.name), "Intel Arc (simulated)");
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t /*hDevice*/, uint32_t* pCount,
                                        ze_device_memory_properties_t* pMemProperties) {
  *pCount = 2;
  for (uint32_t i = 0; pMemProperties != nullptr && i < *pCount; ++i) {
    if (pMemProperties[i].stype != ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES)
      return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    pMemProperties[i] = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES,
                         .totalSize = uint64_t{8} << 30U};
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t hDevice,
                                        ze_pci_ext_properties_t* pPciProperties) {
  if (pPciProperties->stype != ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *pPciProperties = {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES,
                     .address = {.bus = static_cast<uint32_t>(0x10 + hDevice->card)}};
  return ZE_RESULT_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
