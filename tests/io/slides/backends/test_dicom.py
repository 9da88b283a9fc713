import pytest
from PIL import ImageCms
from pydicom import Dataset, FileMetaDataset, uid

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.files import group_slides, list_files
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import error_at, padded_level, picture

RGB = picture(1040, 1040)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def dataset(**tags):
    result = Dataset()
    result.update(tags)
    return result


def write_dicom(path, rgb, mpp, kind=uid.VLWholeSlideMicroscopyImageStorage):
    height, width, _ = rgb.shape
    frames = rgb.reshape(height // 128, 128, width // 128, 128, 3).swapaxes(1, 2)
    measures = dataset(PixelMeasuresSequence=[dataset(PixelSpacing=[mpp / 1000] * 2)])
    tags = dataset(
        SOPClassUID=kind,
        SOPInstanceUID=uid.generate_uid(entropy_srcs=[path.name]),
        SeriesInstanceUID="1.2.3",
        ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
        DimensionOrganizationType="TILED_FULL",
        TotalPixelMatrixColumns=width,
        TotalPixelMatrixRows=height,
        TotalPixelMatrixFocalPlanes=1,
        NumberOfFrames=height * width // 128**2,
        SharedFunctionalGroupsSequence=[measures],
        OpticalPathSequence=[dataset(ICCProfile=SRGB)],
        PhotometricInterpretation="RGB",
        Rows=128,
        Columns=128,
        SamplesPerPixel=3,
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
        PixelData=frames.tobytes(),
    )
    tags.file_meta = FileMetaDataset(dataset(TransferSyntaxUID=uid.ExplicitVRLittleEndian))
    tags.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize("suffix", [".dcm", ""])
def test_a_padded_level_has_the_scale_of_its_pixel_spacing(tmp_path, suffix):
    for factor in 1, 2, 4:
        write_dicom(tmp_path / f"{factor}{suffix}", padded_level(RGB, factor), 0.5 * factor)
    (tmp_path / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    assert list(group_slides(list_files(tmp_path))) == [tmp_path / f"1{suffix}"]
    with open_slide(tmp_path / f"2{suffix}") as slide:
        assert (slide.mpp, [level.downsample for level in slide.levels]) == ((0.5, 0.5), [1, 2, 4])
    assert max(error_at(tmp_path, factor, RGB) for factor in (1, 2, 4)) < 2


def test_a_second_scan_in_the_series_is_not_taken_for_a_level(tmp_path):
    write_dicom(tmp_path / "a.dcm", RGB[:512, :512], 0.5)
    write_dicom(tmp_path / "b.dcm", RGB[:384, :384], 0.5)
    with pytest.raises(SlideError, match="several scans"):
        open_slide(tmp_path / "a.dcm")


def test_other_dicom_is_unsupported_rather_than_damaged(tmp_path):
    write_dicom(tmp_path / "a.dcm", RGB[:128, :128], 0.5, uid.SecondaryCaptureImageStorage)
    with pytest.raises(SlideError, match="not supported: it is DICOM, but not a whole-slide"):
        open_slide(tmp_path / "a.dcm")
